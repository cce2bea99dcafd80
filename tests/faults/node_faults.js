// Writes down each step of the counter, and lets a test make one subscription misbehave.
const fs = require("node:fs");

module.exports = ({ opcua, server, options, commands, find }) => {
  find("Counter").on("value_changed", ({ value, sourceTimestamp }) =>
    fs.appendFileSync(options.journal, `${sourceTimestamp.getTime() * 1000} ${value.value}\n`),
  );

  const subscription = (id) => server.engine.findSubscription(id);

  Object.assign(commands, {
    // The next message is answered with an error. With `forget`, it cannot be fetched again either.
    loseMessage({ subscriptionId, forget }) {
      const engine = subscription(subscriptionId).publishEngine;
      const send = engine._send_valid_response_for_request;
      engine._send_valid_response_for_request = (request, { notificationMessage }) => {
        engine._send_valid_response_for_request = send;
        engine._send_error_for_request(request, opcua.StatusCodes.BadInternalError);
        if (forget) setImmediate(() => subscription(subscriptionId).acknowledgeNotification(notificationMessage.sequenceNumber));
      };
    },
    deleteSubscription({ subscriptionId }) {
      subscription(subscriptionId).$session.deleteSubscription(subscriptionId);
    },
    stopPublishing({ subscriptionId }) {
      subscription(subscriptionId).publishEngine._send_valid_response_for_request = () => {};
    },
    // The subscription stays, and waits for a TransferSubscriptions.
    closeSessionOf({ subscriptionId }) {
      server.engine.closeSession(subscription(subscriptionId).$session.authenticationToken, false, "Forcing");
    },
  });
};
