import java.lang.reflect.Array;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Date;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import org.eclipse.tahu.message.SparkplugBPayloadDecoder;
import org.eclipse.tahu.message.model.Metric;

/** Eclipse Tahu's decoder. The command `decode` takes a payload in Base64, and gives its metrics with values as text. */
final class Main {
  /** The rig gives these to every partner. This one uses neither. */
  static final class Options {
    int port;
    String pkiDir;
  }

  public static void main(String[] arguments) {
    Program.run(arguments, Options.class, options -> {
      var commands = new Commands();
      commands.query("decode", request -> decode(Base64.getDecoder().decode(request.get("payload").getAsString())));
      commands.serve(Map.of());
    });
  }

  private static List<Map<String, Object>> decode(byte[] payload) {
    try {
      return new SparkplugBPayloadDecoder().buildFromByteArray(payload, null).getMetrics().stream()
          .map(Main::describe)
          .toList();
    } catch (Exception error) {
      throw new IllegalArgumentException(error);
    }
  }

  private static Map<String, Object> describe(Metric metric) {
    var properties = new HashMap<String, Object>();
    if (metric.getProperties() != null) {
      metric.getProperties().forEach((key, property) -> properties.put(key, plain(property.getValue())));
    }
    var described = new HashMap<String, Object>();
    described.put("name", metric.getName());
    described.put("alias", metric.getAlias());
    described.put("type", metric.getDataType().toString());
    described.put("value", plain(metric.getValue()));
    described.put("historical", metric.isHistorical());
    described.put("properties", properties);
    return described;
  }

  private static Object plain(Object value) {
    if (value instanceof Date date) {
      return date.toInstant().toString();
    }
    if (value instanceof byte[] bytes) {
      return HexFormat.of().formatHex(bytes);
    }
    if (value != null && value.getClass().isArray()) {
      var elements = new ArrayList<Object>();
      for (int index = 0; index < Array.getLength(value); index++) {
        elements.add(plain(Array.get(value, index)));
      }
      return elements;
    }
    return value == null ? null : value.toString();
  }
}
