import java.util.Map;
import org.eclipse.milo.opcua.sdk.server.OpcUaServer;

/**
 * An OPC UA server on Eclipse Milo, with the simulator's namespace and ids.
 *
 * <p>This folder compiles against every version of Milo. `Stack` and `Namespace`, whose interfaces differ, are in the
 * folder of each version. A new feature is a class like `Moving`, which takes what it needs and is named here.
 */
public final class Main {
  public static void main(String[] arguments) {
    Program.run(arguments, Options.class, Main::serve);
  }

  private static void serve(Options options) throws Exception {
    var security = new Security(options);
    OpcUaServer server = Stack.createServer(options, security);
    var namespace = new Namespace(server);
    namespace.startup();
    var space = new Space(namespace);
    var commands = new Commands();

    Samples.add(space);
    Moving.start(options, space);
    options.history.forEach(path -> namespace.history.keep(space.find(path)));
    Events.add(server, space, commands);
    Controls.add(server, space, commands);
    BenchmarkTags.add(options, server, space, commands);

    server.startup().get();
    commands.serve(Map.of("certificate", security.certificateFile.toString()));
  }
}
