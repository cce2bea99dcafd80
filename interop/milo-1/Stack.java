import java.security.KeyPair;
import java.security.cert.X509Certificate;
import java.util.LinkedHashSet;
import java.util.Set;
import org.eclipse.milo.opcua.sdk.server.EndpointConfig;
import org.eclipse.milo.opcua.sdk.server.OpcUaServer;
import org.eclipse.milo.opcua.sdk.server.OpcUaServerConfig;
import org.eclipse.milo.opcua.sdk.server.identity.AnonymousIdentityValidator;
import org.eclipse.milo.opcua.sdk.server.identity.CompositeValidator;
import org.eclipse.milo.opcua.sdk.server.identity.UsernameIdentityValidator;
import org.eclipse.milo.opcua.sdk.server.identity.X509IdentityValidator;
import org.eclipse.milo.opcua.sdk.server.model.objects.BaseEventTypeNode;
import org.eclipse.milo.opcua.stack.core.security.CertificateManager;
import org.eclipse.milo.opcua.stack.core.security.CertificateValidator;
import org.eclipse.milo.opcua.stack.core.security.DefaultApplicationGroup;
import org.eclipse.milo.opcua.stack.core.security.DefaultCertificateManager;
import org.eclipse.milo.opcua.stack.core.security.DefaultServerCertificateValidator;
import org.eclipse.milo.opcua.stack.core.security.MemoryCertificateQuarantine;
import org.eclipse.milo.opcua.stack.core.security.MemoryCertificateStore;
import org.eclipse.milo.opcua.stack.core.security.MemoryTrustListManager;
import org.eclipse.milo.opcua.stack.core.security.RsaSha256CertificateFactory;
import org.eclipse.milo.opcua.stack.core.types.builtin.LocalizedText;
import org.eclipse.milo.opcua.stack.core.types.builtin.Matrix;
import org.eclipse.milo.opcua.stack.core.util.validation.ValidationCheck;
import org.eclipse.milo.opcua.stack.transport.server.tcp.OpcTcpServerTransport;
import org.eclipse.milo.opcua.stack.transport.server.tcp.OpcTcpServerTransportConfig;

/** What is particular to Milo 1. */
final class Stack {
  static OpcUaServer createServer(Options options, Security security) throws Exception {
    var config = OpcUaServerConfig.builder()
        .setApplicationUri(options.applicationUri)
        .setApplicationName(LocalizedText.english("Milo " + OpcUaServer.SDK_VERSION))
        .setEndpoints(endpoints(options, security))
        .setCertificateManager(certificates(security))
        .setIdentityValidator(new CompositeValidator(
            AnonymousIdentityValidator.INSTANCE,
            new UsernameIdentityValidator(login -> security.knows(login.getUsername(), login.getPassword())),
            new X509IdentityValidator(security.userCertificates::contains)))
        .build();
    var transport = new OpcTcpServerTransport(OpcTcpServerTransportConfig.newBuilder().build());
    return new OpcUaServer(config, profile -> transport);
  }

  static void fire(OpcUaServer server, BaseEventTypeNode event) {
    server.getEventNotifier().fire(event);
  }

  static Object matrix(Integer[][] rows) {
    return Matrix.ofInt32(rows);
  }

  private static Set<EndpointConfig> endpoints(Options options, Security security) {
    var endpoints = new LinkedHashSet<EndpointConfig>();
    for (var offer : security.offers()) {
      endpoints.add(EndpointConfig.newBuilder()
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

  private static CertificateManager certificates(Security security) throws Exception {
    var quarantine = new MemoryCertificateQuarantine();
    var trustList = new MemoryTrustListManager();
    CertificateValidator validator = new CertificateValidator.InsecureCertificateValidator();
    if (security.trustedClients != null) {
      trustList.setTrustedCertificates(security.trustedClients);
      validator = new DefaultServerCertificateValidator(trustList, ValidationCheck.ALL_OPTIONAL_CHECKS, quarantine);
    }
    var own = new RsaSha256CertificateFactory() {
      @Override
      protected KeyPair createRsaSha256KeyPair() {
        return security.keyPair;
      }

      @Override
      protected X509Certificate[] createRsaSha256CertificateChain(KeyPair keyPair) {
        return security.chain;
      }
    };
    var group = DefaultApplicationGroup.createAndInitialize(trustList, new MemoryCertificateStore(), own, validator);
    return new DefaultCertificateManager(quarantine, group);
  }
}
