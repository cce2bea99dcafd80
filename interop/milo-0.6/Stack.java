import java.io.File;
import java.io.IOException;
import java.security.cert.X509Certificate;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.eclipse.milo.opcua.sdk.server.OpcUaServer;
import org.eclipse.milo.opcua.sdk.server.api.config.OpcUaServerConfig;
import org.eclipse.milo.opcua.sdk.server.identity.CompositeValidator;
import org.eclipse.milo.opcua.sdk.server.identity.UsernameIdentityValidator;
import org.eclipse.milo.opcua.sdk.server.identity.X509IdentityValidator;
import org.eclipse.milo.opcua.sdk.server.model.nodes.objects.BaseEventTypeNode;
import org.eclipse.milo.opcua.stack.core.security.DefaultCertificateManager;
import org.eclipse.milo.opcua.stack.core.security.DefaultTrustListManager;
import org.eclipse.milo.opcua.stack.core.security.TrustListManager;
import org.eclipse.milo.opcua.stack.core.types.builtin.LocalizedText;
import org.eclipse.milo.opcua.stack.core.util.validation.ValidationCheck;
import org.eclipse.milo.opcua.stack.server.EndpointConfiguration;
import org.eclipse.milo.opcua.stack.server.security.DefaultServerCertificateValidator;
import org.eclipse.milo.opcua.stack.server.security.ServerCertificateValidator;

/** What is particular to Milo 0.6. */
final class Stack {
  @SuppressWarnings({"unchecked", "rawtypes"}) // X509IdentityValidator has a raw base class
  static OpcUaServer createServer(Options options, Security security) throws IOException {
    var trustList = new DefaultTrustListManager(new File(options.pkiDir, "clients"));
    return new OpcUaServer(OpcUaServerConfig.builder()
        .setApplicationUri(options.applicationUri)
        .setApplicationName(LocalizedText.english("Milo " + OpcUaServer.SDK_VERSION))
        .setEndpoints(endpoints(options, security))
        .setCertificateManager(new DefaultCertificateManager(security.keyPair, security.chain))
        .setTrustListManager(trustList)
        .setCertificateValidator(validator(security, trustList))
        .setIdentityValidator(new CompositeValidator(
            new UsernameIdentityValidator(
                options.anonymous, login -> security.knows(login.getUsername(), login.getPassword())),
            new X509IdentityValidator(security.userCertificates::contains)))
        .build());
  }

  static void fire(OpcUaServer server, BaseEventTypeNode event) {
    server.getEventBus().post(event);
  }

  static Object matrix(Integer[][] rows) {
    return rows;
  }

  private static Set<EndpointConfiguration> endpoints(Options options, Security security) {
    var endpoints = new LinkedHashSet<EndpointConfiguration>();
    for (var offer : security.offers()) {
      endpoints.add(EndpointConfiguration.newBuilder()
          .setBindAddress("127.0.0.1")
          .setHostname("127.0.0.1")
          .setBindPort(options.port)
          .setPath(offer.path())
          .setSecurityPolicy(offer.policy())
          .setSecurityMode(offer.mode())
          .setCertificate(security.chain[0])
          .addTokenPolicies(security.tokenPolicies())
          .build());
    }
    return endpoints;
  }

  private static ServerCertificateValidator validator(Security security, TrustListManager trustList) {
    if (security.trustedClients != null) {
      trustList.setTrustedCertificates(security.trustedClients);
      return new DefaultServerCertificateValidator(trustList, ValidationCheck.ALL_OPTIONAL_CHECKS);
    }
    return new ServerCertificateValidator() {
      @Override
      public void validateCertificateChain(List<X509Certificate> chain) {}

      @Override
      public void validateCertificateChain(List<X509Certificate> chain, String applicationUri) {}
    };
  }
}
