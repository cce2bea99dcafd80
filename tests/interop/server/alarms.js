// Real alarms and an event type of our own, on the object Plant, which is a notifier below the Server object.
module.exports = async ({ opcua, addressSpace, namespace, commands, addVariable, place }) => {
  const serverObject = addressSpace.rootFolder.objects.server;
  const plant = namespace.addObject({ ...place("Plant"), eventNotifier: 1, notifierOf: serverObject });
  const tank = namespace.addObject({ ...place("Plant/Tank"), eventSourceOf: plant });
  addressSpace.installAlarmsAndConditionsService();

  const alarms = {};
  for (const [name, kind] of [["Level", "Exclusive"], ["Pressure", "Exclusive"], ["Flow", "NonExclusive"]]) {
    alarms[name] = namespace[`instantiate${kind}LimitAlarm`](`${kind}LimitAlarmType`, {
      nodeId: `s=${name}Alarm`,
      browseName: `${name}Alarm`,
      conditionName: `${name}Alarm`,
      conditionSource: tank,
      inputNode: addVariable(`Plant/${name}`, { dataType: "Double", value: 50 }),
      optionals: name === "Flow" ? ["ConfirmedState", "Confirm"] : [], // without, an acknowledgement ends Retain
      lowLowLimit: 5,
      lowLimit: 10,
      highLimit: 80,
      highHighLimit: 95,
    });
  }

  const partType = namespace.addEventType({ nodeId: "s=PartEventType", browseName: "PartEventType" });
  const scrapType = namespace.addEventType({ browseName: "ScrapEventType", subtypeOf: partType });
  const field = (owner, browseName, dataType) => namespace.addVariable({ ...owner, browseName, dataType, modellingRule: "Mandatory" });
  field({ propertyOf: partType }, "PartId", "String");
  field({ propertyOf: partType }, "Span", "Range");
  field({ componentOf: field({ componentOf: partType }, "Result", "Boolean") }, "Force", "Double");

  const branchOf = (alarm, branch) => (branch ? alarm.getBranches()[0] : alarm.currentBranch());

  Object.assign(commands, {
    raiseParts({ first, count = 1, severity = 300, scrap = false }) {
      for (let number = first; number < first + count; number++) {
        tank.raiseEvent(scrap ? scrapType : partType, {
          message: { dataType: "LocalizedText", value: `Part ${number}` },
          severity: { dataType: "UInt16", value: severity },
          partId: { dataType: "String", value: `P${number}` },
          span: { dataType: "ExtensionObject", value: new opcua.Range({ low: 1, high: 2 }) },
          result: { dataType: "Boolean", value: true },
          "result.force": { dataType: "Double", value: 4.5 },
        });
      }
    },
    // As an operator's panel would.
    acknowledge({ name, branch = false }) {
      const alarm = alarms[name];
      const state = branchOf(alarm, branch);
      alarm._acknowledge_branch(state.getEventId(), new opcua.LocalizedText("Seen"), state, "Acknowledged");
    },
    // Takes an alarm and its branches off the server's list.
    settle({ name }) {
      const alarm = alarms[name];
      for (const state of [...alarm.getBranches(), alarm.currentBranch()]) {
        state.setRetain(false);
        alarm.raiseNewBranchState(state);
      }
    },
    requireRefresh: () => serverObject.raiseEvent("RefreshRequiredEventType", {}),
    refuseRefresh({ refuse }) {
      const method = addressSpace.findNode(opcua.MethodIds.ConditionType_ConditionRefresh);
      method.usual ??= method._asyncExecutionFunction;
      method._asyncExecutionFunction = refuse ? (_arguments, _context, done) => done(null, { statusCode: opcua.StatusCodes.BadNotImplemented }) : method.usual;
    },
  });
};
