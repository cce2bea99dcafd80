"""Shows the tags from uns.yaml, and whether they can be believed. Usage: python dashboard.py HOST PORT"""

import json
import sys

from paho.mqtt import client as mqtt

STATUS = "acme/cologne/bridges/line4/status"
TAGS = "acme/cologne/stamping/line4/#"
latest = {}  # by topic


def show(client, userdata, message):
    if message.payload:
        latest[message.topic] = json.loads(message.payload)
    else:
        latest.pop(message.topic, None)  # a tag that was removed
    # A bridge that is killed cannot mark its tags. Its will, which the broker publishes, is all that tells.
    online = latest.get(STATUS, {}).get("state") == "online"
    for topic in sorted(latest.keys() - {STATUS}):
        tag = latest[topic]
        quality = tag["quality"] if online else "Stale"
        print(topic, tag.get("text", tag["value"]), tag.get("unit", ""), quality, flush=True)


client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
client.on_connect = lambda client, *_: client.subscribe([(STATUS, 1), (TAGS, 1)])
client.on_message = show
client.connect(sys.argv[1], int(sys.argv[2]))
client.loop_forever()
