import java.util.List;
import java.util.Map;

/** The server's options. Those that the node-opcua server has too have the same names. */
final class Options {
  int port;
  /** Of the endpoints, such as "/milo". */
  String path = "";
  /** Adds an unsecured endpoint for discovery alone at `path`/discovery, as Milo's example and Ignition have. */
  boolean discoveryEndpoint = false;

  /** Also basic256sha256, aes128_sha256_rsaoaep, aes256_sha256_rsapss and basic256. */
  List<String> policies = List.of("none");
  /** Of each secure policy. */
  List<String> modes = List.of("sign", "sign_and_encrypt");

  boolean anonymous = true;
  /** Passwords by name. */
  Map<String, String> users = Map.of();
  /** Files. */
  List<String> userCertificates = List.of();
  /** Files. Null lets every client certificate in. */
  List<String> trustedClients = null;

  String pkiDir;
  /** With `privateKey` (PEM files) and `applicationUri`. Otherwise Milo makes one in `pkiDir`, once. */
  String certificate = null;
  String privateKey = null;
  String applicationUri = "urn:opcua2mqtt:interop";

  double counterPeriodMs = 50;
  /** A file that gets a line for each step of the counter: its time in microseconds, and its value. */
  String journal = null;
  /** The paths of the variables that keep history. */
  List<String> history = List.of();
  int loadTags = 0;
  double loadPeriodMs = 1000;
  int benchmarkTags = 0;
}
