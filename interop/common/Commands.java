import com.google.gson.Gson;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Function;

/** What a test can ask of a running partner. A request is one line of JSON on stdin, as for the node-opcua server. */
final class Commands {
  private final Map<String, Function<JsonObject, Object>> byName = new HashMap<>();

  /** Adds a command that has a result. */
  void query(String name, Function<JsonObject, Object> command) {
    byName.put(name, command);
  }

  /** Adds a command that has none. */
  void action(String name, Consumer<JsonObject> command) {
    query(name, request -> {
      command.accept(request);
      return null;
    });
  }

  /** Says that the program is ready, and answers requests until stdin ends. */
  void serve(Map<String, String> greeting) throws IOException {
    reply(0, "result", greeting);
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      answer(JsonParser.parseString(line).getAsJsonObject());
    }
  }

  private void answer(JsonObject request) {
    int id = request.get("id").getAsInt();
    String name = request.get("command").getAsString();
    if (!byName.containsKey(name)) {
      reply(id, "error", "There is no command " + name);
      return;
    }
    try {
      reply(id, "result", byName.get(name).apply(request));
    } catch (RuntimeException error) {
      error.printStackTrace();
      reply(id, "error", name + ": " + error);
    }
  }

  private static void reply(int id, String key, Object value) {
    System.out.println("@reply " + id + " " + new Gson().toJson(Collections.singletonMap(key, value)));
  }
}
