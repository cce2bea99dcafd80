"""The two servers behind one face: a journal of the counter's changes, and ways to misbehave."""

from pathlib import Path

from asyncua import ua

from tests.faults.audit import Change
from tests.support.node_server import FOLDER


class SimulatedPlc:
    def __init__(self, rig, site=None, period=0.05, *, history=False, events=False):
        security = {"security": site.simulator_security()} if site else {}
        self.server = rig.simulator_thread(
            counter_period=period, line_period=3600, history=3600 if history else None, **security
        )
        self.port = self.server.port
        self.changes = []
        self._events = events
        self._keep_journal()

    def _keep_journal(self):
        async def note(_handle, data):
            self.changes.append(Change(round(data.SourceTimestamp.timestamp() * 1e6), data.Value.Value))
            if self._events:
                await self.server.simulator.alarms.pack_box(data.Value.Value)

        counter = ua.NodeId("Counter", 2)
        self.server.simulator.access.aspace.add_datachange_callback(counter, ua.AttributeIds.Value, note)

    def restart(self):
        self.server.restart()
        self._keep_journal()

    @property
    def session_count(self):
        return self.server.session_count

    @property
    def _service(self):
        return self.server.simulator.access.subscription_service

    def subscription(self, subscription_id):
        return self._service.subscriptions[subscription_id]

    def lose_message(self, subscription_id, *, forget):
        subscription = self.subscription(subscription_id)
        send = subscription.pub_result_callback

        async def fail(result, request):
            subscription.pub_result_callback = send
            send.__self__._send_publish_request_timeout(request)
            if forget:
                subscription.publish([result.NotificationMessage.SequenceNumber])

        subscription.pub_result_callback = fail

    def delete_subscription(self, subscription_id):
        self.server.call(self._service.delete_subscriptions([subscription_id]))

    def stop_publishing(self, subscription_id):
        self.subscription(subscription_id).pub_request_callback = lambda _: None


class NodePlc:
    def __init__(self, rig, site=None, period=0.05, *, history=False, events=False, slow_clock=False, **more):
        """`more` are options of the server."""
        self._journal = rig.new_folder("journal") / "counter"
        self._journal.touch()
        options = {"journal": self._journal, "modules": [Path(__file__).with_name("node_faults.js")]}
        if history:
            options["modules"].append(Path(__file__).with_name("node_history.js"))
        if events:
            options["modules"].append(Path(__file__).with_name("node_events.js"))
        security = site.node_options(trustedClients=None) if site else {}
        self.server = rig.node_server(counterPeriodMs=period * 1000, start=False, **options, **security, **more)
        if slow_clock:
            self.server.env["NODE_OPTIONS"] = f'--require "{FOLDER / "slow_clock.js"}"'
        self.server.start()
        self.port = self.server.port

    @property
    def changes(self):
        return [Change(*map(int, line.split())) for line in self._journal.read_text().split("\n")[:-1]]

    def restart(self):
        self.server.kill()
        self.server.start()

    @property
    def session_count(self):
        return self.server.ask("sessionCount")

    def lose_message(self, subscription_id, *, forget):
        self.server.ask("loseMessage", subscriptionId=subscription_id, forget=forget)

    def delete_subscription(self, subscription_id):
        self.server.ask("deleteSubscription", subscriptionId=subscription_id)

    def stop_publishing(self, subscription_id):
        self.server.ask("stopPublishing", subscriptionId=subscription_id)
