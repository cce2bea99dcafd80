import com.hivemq.embedded.EmbeddedExtension;
import com.hivemq.embedded.EmbeddedHiveMQ;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;

/** An MQTT broker on HiveMQ Community Edition. */
public final class Main {
  // Unless it is told otherwise, HiveMQ listens on every interface and reports its use to its makers.
  private static final String CONFIG = """
      <hivemq>
        <listeners>
          <tcp-listener><port>%d</port><bind-address>127.0.0.1</bind-address></tcp-listener>
        </listeners>
        <anonymous-usage-statistics><enabled>false</enabled></anonymous-usage-statistics>
        <persistence><mode>%s</mode></persistence>
        <mqtt>
          <packets><max-packet-size>%d</max-packet-size></packets>
          <quality-of-service><max-qos>%d</max-qos></quality-of-service>
          <retained-messages><enabled>%b</enabled></retained-messages>
          <receive-maximum><server-receive-maximum>%d</server-receive-maximum></receive-maximum>
          <keep-alive><max-keep-alive>%d</max-keep-alive></keep-alive>
          <queued-messages><max-queue-size>%d</max-queue-size></queued-messages>
        </mqtt>
      </hivemq>
      """;

  public static void main(String[] arguments) {
    Program.run(arguments, Options.class, Main::serve);
  }

  private static void serve(Options options) throws Exception {
    Path folder = Path.of(options.folder);
    Files.writeString(folder.resolve("config.xml"), config(options));
    var commands = new Commands();
    var access = EmbeddedExtension.builder()
        .withId("access")
        .withName("Access")
        .withVersion("0")
        .withExtensionMain(new Access(options, commands))
        .build();
    EmbeddedHiveMQ broker = EmbeddedHiveMQ.builder()
        .withConfigurationFolder(folder)
        .withDataFolder(Files.createDirectories(folder.resolve("data")))
        .withExtensionsFolder(Files.createDirectories(folder.resolve("extensions")))
        .withEmbeddedExtension(access)
        .build();
    broker.start().get();
    Runtime.getRuntime().addShutdownHook(new Thread(() -> broker.stop().join()));
    commands.serve(Map.of());
  }

  private static String config(Options options) {
    return CONFIG.formatted(
        options.port,
        options.persistent ? "file" : "in-memory",
        options.maxPacketSize,
        options.maxQos,
        options.retainAvailable,
        options.receiveMaximum,
        options.maxKeepAlive,
        options.maxQueuedMessages);
  }
}
