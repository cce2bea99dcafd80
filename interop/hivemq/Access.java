import com.google.gson.Gson;
import com.hivemq.extension.sdk.api.ExtensionMain;
import com.hivemq.extension.sdk.api.auth.SimpleAuthenticator;
import com.hivemq.extension.sdk.api.auth.parameter.SimpleAuthInput;
import com.hivemq.extension.sdk.api.auth.parameter.SimpleAuthOutput;
import com.hivemq.extension.sdk.api.auth.parameter.TopicPermission;
import com.hivemq.extension.sdk.api.packets.auth.DefaultAuthorizationBehaviour;
import com.hivemq.extension.sdk.api.packets.connect.ConnackReasonCode;
import com.hivemq.extension.sdk.api.packets.connect.ConnectPacket;
import com.hivemq.extension.sdk.api.parameter.ExtensionStartInput;
import com.hivemq.extension.sdk.api.parameter.ExtensionStartOutput;
import com.hivemq.extension.sdk.api.parameter.ExtensionStopInput;
import com.hivemq.extension.sdk.api.parameter.ExtensionStopOutput;
import com.hivemq.extension.sdk.api.services.Services;
import com.hivemq.extension.sdk.api.services.builder.Builders;
import java.nio.charset.StandardCharsets;

/** Checks logins, and gives each client its permissions as it connects. How a denial looks is left to HiveMQ. */
final class Access implements ExtensionMain, SimpleAuthenticator {
  private final Options options;

  /** The commands take effect at a client's next connection. */
  Access(Options options, Commands commands) {
    this.options = options;
    commands.action("setUsers", request -> options.users = new Gson().fromJson(request, Options.class).users);
    commands.action("setDenied", request -> options.denied = new Gson().fromJson(request, Options.class).denied);
  }

  @Override
  public void extensionStart(ExtensionStartInput input, ExtensionStartOutput output) {
    Services.securityRegistry().setAuthenticatorProvider(unused -> this);
  }

  @Override
  public void extensionStop(ExtensionStopInput input, ExtensionStopOutput output) {}

  @Override
  public void onConnect(SimpleAuthInput input, SimpleAuthOutput output) {
    if (!options.users.isEmpty() && !knows(input.getConnectPacket())) {
      output.failAuthentication(ConnackReasonCode.BAD_USER_NAME_OR_PASSWORD);
      return;
    }
    var permissions = output.getDefaultPermissions();
    for (String filter : options.denied) {
      permissions.add(Builders.topicPermission()
          .topicFilter(filter)
          .activity(TopicPermission.MqttActivity.PUBLISH)
          .type(TopicPermission.PermissionType.DENY)
          .build());
    }
    permissions.setDefaultBehaviour(DefaultAuthorizationBehaviour.ALLOW);
    output.authenticateSuccessfully();
  }

  private boolean knows(ConnectPacket connect) {
    String expected = options.users.get(connect.getUserName().orElse(""));
    var given = connect.getPassword().map(bytes -> StandardCharsets.UTF_8.decode(bytes).toString());
    return given.isPresent() && given.get().equals(expected);
  }
}
