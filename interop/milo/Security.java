import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.KeyPair;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import org.bouncycastle.jce.provider.BouncyCastleProvider;
import org.eclipse.milo.opcua.stack.core.security.SecurityPolicy;
import org.eclipse.milo.opcua.stack.core.types.enumerated.MessageSecurityMode;
import org.eclipse.milo.opcua.stack.core.types.enumerated.UserTokenType;
import org.eclipse.milo.opcua.stack.core.types.structured.UserTokenPolicy;
import org.eclipse.milo.opcua.stack.core.util.SelfSignedCertificateBuilder;
import org.eclipse.milo.opcua.stack.core.util.SelfSignedCertificateGenerator;

/** The keys, endpoints and identities that the options ask for. */
final class Security {
  /** One endpoint. */
  record Offer(String path, SecurityPolicy policy, MessageSecurityMode mode) {}

  private static final Map<String, SecurityPolicy> POLICIES = Map.of(
      "basic256", SecurityPolicy.Basic256,
      "basic256sha256", SecurityPolicy.Basic256Sha256,
      "aes128_sha256_rsaoaep", SecurityPolicy.Aes128_Sha256_RsaOaep,
      "aes256_sha256_rsapss", SecurityPolicy.Aes256_Sha256_RsaPss);
  private static final Map<String, MessageSecurityMode> MODES = Map.of(
      "sign", MessageSecurityMode.Sign,
      "sign_and_encrypt", MessageSecurityMode.SignAndEncrypt);

  final Path certificateFile;
  final X509Certificate[] chain;
  final KeyPair keyPair;
  final List<X509Certificate> userCertificates;
  /** Null if every client is trusted. */
  final List<X509Certificate> trustedClients;

  private final Options options;

  Security(Options options) throws Exception {
    java.security.Security.addProvider(new BouncyCastleProvider()); // Milo needs it for Aes256_Sha256_RsaPss
    this.options = options;
    boolean given = options.certificate != null;
    certificateFile = given ? Path.of(options.certificate) : Path.of(options.pkiDir, "certificate.der");
    Path keyFile = given ? Path.of(options.privateKey) : Path.of(options.pkiDir, "key.pem");
    if (!given && !Files.exists(certificateFile)) {
      makeCertificate(keyFile);
    }
    chain = readCertificates(List.of(certificateFile.toString())).toArray(X509Certificate[]::new);
    byte[] key = Base64.getMimeDecoder().decode(Files.readString(keyFile).replaceAll("-----.*-----", ""));
    var privateKey = KeyFactory.getInstance("RSA").generatePrivate(new PKCS8EncodedKeySpec(key));
    keyPair = new KeyPair(chain[0].getPublicKey(), privateKey);
    userCertificates = readCertificates(options.userCertificates);
    trustedClients = options.trustedClients == null ? null : readCertificates(options.trustedClients);
  }

  List<Offer> offers() {
    var offers = new ArrayList<Offer>();
    for (String policy : options.policies) {
      if (policy.equals("none")) {
        offers.add(new Offer(options.path, SecurityPolicy.None, MessageSecurityMode.None));
      } else {
        options.modes.forEach(mode -> offers.add(new Offer(options.path, POLICIES.get(policy), MODES.get(mode))));
      }
    }
    if (options.discoveryEndpoint) {
      offers.add(new Offer(options.path + "/discovery", SecurityPolicy.None, MessageSecurityMode.None));
    }
    return offers;
  }

  /** As Milo's own constants have them: every endpoint protects a user's token with Basic256Sha256. */
  UserTokenPolicy[] tokenPolicies() {
    String protection = SecurityPolicy.Basic256Sha256.getUri();
    var policies = new ArrayList<UserTokenPolicy>();
    if (options.anonymous) {
      policies.add(new UserTokenPolicy("anonymous", UserTokenType.Anonymous, null, null, null));
    }
    if (!options.users.isEmpty()) {
      policies.add(new UserTokenPolicy("username", UserTokenType.UserName, null, null, protection));
    }
    if (!userCertificates.isEmpty()) {
      policies.add(new UserTokenPolicy("certificate", UserTokenType.Certificate, null, null, protection));
    }
    return policies.toArray(UserTokenPolicy[]::new);
  }

  boolean knows(String user, String password) {
    return password.equals(options.users.get(user));
  }

  private void makeCertificate(Path keyFile) throws Exception {
    KeyPair pair = SelfSignedCertificateGenerator.generateRsaKeyPair(2048);
    X509Certificate made = new SelfSignedCertificateBuilder(pair)
        .setCommonName("Milo")
        .setApplicationUri(options.applicationUri)
        .addIpAddress("127.0.0.1")
        .build();
    String key = Base64.getMimeEncoder().encodeToString(pair.getPrivate().getEncoded());
    Files.createDirectories(keyFile.getParent());
    Files.writeString(keyFile, "-----BEGIN PRIVATE KEY-----\n" + key + "\n-----END PRIVATE KEY-----\n");
    Files.write(certificateFile, made.getEncoded());
  }

  private static List<X509Certificate> readCertificates(List<String> files)
      throws IOException, GeneralSecurityException {
    var found = new ArrayList<X509Certificate>();
    for (String file : files) {
      try (var input = Files.newInputStream(Path.of(file))) {
        for (var certificate : CertificateFactory.getInstance("X.509").generateCertificates(input)) {
          found.add((X509Certificate) certificate);
        }
      }
    }
    return found;
  }
}
