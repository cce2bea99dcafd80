import com.google.gson.Gson;
import com.google.gson.JsonParser;

/** The frame of a partner. Its one argument holds the options as JSON, and it ends when its stdin does. */
final class Program {
  /** What a partner does with its options. */
  interface Body<T> {
    void run(T options) throws Exception;
  }

  static <T> void run(String[] arguments, Class<T> optionsClass, Body<T> body) {
    // The libraries' threads would keep a failed program alive, and its test waiting.
    try {
      var json = JsonParser.parseString(arguments[0]).getAsJsonObject();
      for (String name : json.keySet()) {
        optionsClass.getDeclaredField(name); // Gson would ignore an option that is misspelt
      }
      body.run(new Gson().fromJson(json, optionsClass));
      System.exit(0);
    } catch (Throwable error) {
      error.printStackTrace();
      System.exit(1);
    }
  }
}
