# The events and alarms of `opcua2mqtt simulate`. See docs/events.md.
mqtt:
  url: mqtt://127.0.0.1:1883

sources:
  - id: line
    config:
      endpoint: opc.tcp://127.0.0.1:4840
      security_policy: none
      security_mode: none
    groups:
      # Each change of a serious alarm, and a retained list of those that are open.
      - id: alarms
        mode: events
        events: {types: [AlarmConditionType], min_severity: 500}
      # One message for each packed box, with a field of that event's own type.
      - id: boxes
        mode: events
        events: {types: [BoxPackedEventType], fields: [BoxId]}
        publish: {format: event, topic: "plant/{source}/boxes"}
