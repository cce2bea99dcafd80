// Raises an event for each step of the counter, in the simulator's words.
module.exports = ({ addressSpace, find }) => {
  find("Counter").on("value_changed", ({ value }) =>
    addressSpace.rootFolder.objects.server.raiseEvent("BaseEventType", {
      message: { dataType: "LocalizedText", value: `Box ${value.value} is packed` },
    }),
  );
};
