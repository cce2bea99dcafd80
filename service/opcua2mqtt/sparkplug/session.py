"""What the edge node publishes on one connection, from its first NBIRTH on. No I/O of its own.

- Data holds only metrics that its device's last birth has, with the same data type.
- A birth holds the current values. So all that was encoded before it is historical, and all after it is live, in order.
- The backlog may hold a metric that has since gone or changed its type, or be of a device that is away. The device is
  then born with that former metric for as long as it is needed, and afterwards is born again, or dies again.
- Live data goes first, and only so much history is in flight that a slow link still passes live data soon.
- A device is not born again, nor is a rebirth request answered, before the broker has the last birth.
- A device whose birth or data the broker refuses dies, and is born again after a pause. Its data is then history.
"""

import math
import time
from collections.abc import Mapping
from functools import partial

import structlog

from opcua2mqtt.model import Stored, now_us
from opcua2mqtt.sparkplug.births import Birth, Births, node_birth
from opcua2mqtt.sparkplug.data import METRIC_OVERHEAD, Data
from opcua2mqtt.sparkplug.device import Device
from opcua2mqtt.sparkplug.feed import ORDER, PAST
from opcua2mqtt.sparkplug.lanes import Backlog, Lanes, UnreadRange
from opcua2mqtt.sparkplug.metrics import heads_and_bodies, name_of
from opcua2mqtt.sparkplug.on_trust import OnTrust
from opcua2mqtt.sparkplug.record import NodeRecord
from opcua2mqtt.sparkplug.sequencer import Sequencer
from opcua2mqtt.status import BrokerStatus

log = structlog.get_logger()

REBIRTH_PAUSE = 1.0  # seconds from the broker's receipt of one NBIRTH to the next
REVIEW_EVERY = 0.2
MAX_LAG = 30.0  # seconds for which live data may be behind, before a new birth leaves it to the slow lane
_HISTORY_IN_FLIGHT = 128 * 1024  # bytes
_LOOK_AHEAD = 500  # messages that are searched for former metrics, so that one birth serves many
RETRY_BIRTH = 10.0  # seconds after one that was too large, or after a refusal
_LAST_WORDS = 2.0  # seconds for which a death waits behind live data
_TOO_LARGE = (
    "the birth has {size} bytes of metrics, and the broker's packet limit leaves room for {most}. "
    "Raise that limit, or share the tags among several sources"
)


class Session:
    """Decides what is sent next."""

    def __init__(
        self,
        sequencer: Sequencer,
        devices: Mapping[str, Device],
        backlog: Backlog,
        record: NodeRecord,
        data: Data,
        on_trust: OnTrust,
        status: BrokerStatus,
    ) -> None:
        self._sequencer = sequencer
        self._devices = devices
        self._backlog = backlog
        self._record = record
        self._data = data
        self._on_trust = on_trust
        self._status = status
        self._lanes = Lanes(backlog)
        self._births = Births(aliases=sequencer.node.aliases)
        self._removed = Device()  # stands for each that is no longer configured
        self._born: dict[str, Birth] = {}
        self._refused_until: dict[str, float] = {}
        self._too_large: set[str] = set()
        self._away_since: dict[str, float] = {}
        self._lagging_since = math.inf
        self._rebirth_asked = True
        self._rebirth_allowed_at = 0.0
        self._node_refused = False
        self._reviewed_at = 0.0
        self._history_bytes = 0
        self._turn = 0
        status.denied.clear()  # this connection may have another limit

    @property
    def awaits_birth(self) -> bool:
        """Whether the broker has yet to show that it has some device's birth."""
        return not all(birth.confirmed for birth in self._born.values())

    def ask_for_rebirth(self) -> None:
        """Requests that come too soon after a birth are answered together, a little later."""
        self._rebirth_asked = True

    def fill(self, room: int) -> bool:
        """Sends about so many messages. Returns whether there is more to look at right away."""
        now = time.monotonic()
        limit = self._sequencer.packets + room
        if self._rebirth_asked and now >= self._rebirth_allowed_at and not self.awaits_birth:
            self._send_deaths_before_rebirth()
            self._send_node_birth()
        if self._node_refused:
            return False
        if now - self._reviewed_at >= REVIEW_EVERY:
            self._reviewed_at = now
            self._review()
        self._send_live(room)
        if self._backlog.has_unread:
            self._lagging_since = min(self._lagging_since, now)
            return self._sequencer.packets < limit
        self._lagging_since = math.inf
        return self._send_history(limit)

    def close(self) -> None:
        self._lanes.close()

    def _device(self, device_id: str) -> Device:
        return self._devices.get(device_id, self._removed)

    def _send_deaths_before_rebirth(self) -> None:
        """A host may go on showing a device that is merely left out of the new births."""
        for device_id in list(self._born):
            device = self._device(device_id)
            device.refresh()
            if device.state != "alive":
                self._send_death(device_id)

    def _send_node_birth(self) -> None:
        def answered(refusal: int) -> None:
            self._rebirth_allowed_at = time.monotonic() + (RETRY_BIRTH if refusal else REBIRTH_PAUSE)
            if refusal:
                self._node_refused = True
                self._rebirth_asked = True
                self._born.clear()

        self._node_refused = False
        self._rebirth_asked = False
        self._rebirth_allowed_at = math.inf
        self._born.clear()
        self._refused_until.clear()
        self._reviewed_at = 0.0
        metrics = node_birth(self._record.bd_seq, aliases=self._sequencer.node.aliases)
        self._sequencer.send("NBIRTH", "", [metrics], answered)

    def _review(self) -> None:
        """Brings what the hosts know of each device up to date."""
        self._lanes.look_again()
        lagging = time.monotonic() - self._lagging_since > MAX_LAG
        if lagging:
            self._lagging_since = math.inf
        with_history = {unread.device_id for unread in self._lanes.unread_ranges.values()}
        for device_id in dict.fromkeys([*self._devices, *self._born, *self._refused_until]):
            device = self._device(device_id)
            device.refresh()
            if lagging:
                device.metrics_changed()
            if device.state == "alive":
                self._review_alive(device_id, device, has_history=device_id in with_history)
            elif device.state == "away":
                self._review_away(device_id, has_history=device_id in with_history)

    def _review_alive(self, device_id: str, device: Device, *, has_history: bool) -> None:
        birth = self._born.get(device_id)
        self._away_since.pop(device_id, None)
        if birth and birth.alive and birth.version == device.version and (has_history or not birth.former):
            if birth.dropped != device.dropped:
                birth.dropped = device.dropped
                self._sequencer.send("DDATA", device_id, self._data.dropped(birth))
            return
        may_try = (birth is None or birth.confirmed) and time.monotonic() >= self._refused_until.get(device_id, 0)
        if may_try and not self._send_birth(device_id, {}):
            self._send_death(device_id)

    def _review_away(self, device_id: str, *, has_history: bool) -> None:
        birth = self._born.get(device_id)
        if birth and birth.alive:
            since = self._away_since.setdefault(device_id, time.monotonic())
            if not self._backlog.has_unread or time.monotonic() - since >= _LAST_WORDS:
                self._send_death(device_id)
        elif not has_history:
            self._send_death(device_id)
            self._refused_until.pop(device_id, None)
            self._note_refusal(device_id, None)

    def _send_birth(self, device_id: str, former: Mapping[str, bytes]) -> bool:
        """Returns False if it is too large."""
        most = self._sequencer.most_bytes("DBIRTH", device_id)
        gap = self._record.gaps.get(device_id)
        birth, metrics = self._births.make(device_id, self._device(device_id), former, gap, most - METRIC_OVERHEAD)
        if len(metrics) > most:
            self._note_refusal(device_id, _TOO_LARGE.format(size=len(metrics), most=most))
            self._refused_until[device_id] = time.monotonic() + (0 if former else RETRY_BIRTH)
            return False

        def answered(refusal: int) -> None:
            birth.confirmed = True
            if refusal:
                self._withdraw(device_id, birth)

        self._note_refusal(device_id, None)
        self._refused_until.pop(device_id, None)
        self._born[device_id] = birth
        self._sequencer.send("DBIRTH", device_id, [metrics], answered)
        return True

    def _withdraw(self, device_id: str, birth: Birth) -> None:
        """The broker has refused this birth, or data that followed it."""
        if self._born.get(device_id) is birth:
            self._send_death(device_id)
            self._refused_until[device_id] = time.monotonic() + RETRY_BIRTH

    def _note_refusal(self, device_id: str, reason: str | None) -> None:
        topic = self._sequencer.node.topic("DBIRTH", device_id)
        if reason is None:
            if device_id in self._too_large:
                self._too_large.remove(device_id)
                self._status.denied.pop(topic, None)
            return
        if device_id not in self._too_large:
            self._too_large.add(device_id)
            log.error(
                "sparkplug.birth_too_large", source=device_id, reason=reason, effect="its data stays in the outbox"
            )
        self._status.denied[topic] = reason
        self._status.last_error = reason

    def _send_death(self, device_id: str) -> None:
        self._away_since.pop(device_id, None)
        if self._born.pop(device_id, None):
            self._sequencer.send("DDEATH", device_id, [b""])

    def _send_live(self, room: int) -> None:
        for message in self._backlog.take(room):
            device_id = message.source
            birth = self._born.get(device_id)
            attributes = message.shared_attributes
            if not (birth and birth.alive and birth.version == self._device(device_id).version):
                self._lanes.pass_over(message, and_the_rest=True)  # the next birth will be newer than all of it
            elif PAST in attributes or int(attributes[ORDER]) < birth.order:
                self._lanes.pass_over(message, and_the_rest=False)
            else:
                self._send_current(message, birth)

    def _send_current(self, message: Stored, birth: Birth) -> None:
        most = self._sequencer.most_bytes("DDATA", message.source)
        if birth.displaces:
            metrics = heads_and_bodies(message.payload)
            allowed = [metric for metric in metrics if metric[0] in birth.heads]
            if len(allowed) < len(metrics):  # the others need not wait for the former type's backlog
                pieces, _ = self._data.pieces(message, allowed, birth, most, historical=False)
                self._sequencer.send("DDATA", message.source, pieces)
                self._lanes.pass_over(message, and_the_rest=False)
                return
        self._send_data(message, *self._data.live(message, birth, most), history_bytes=0)

    def _send_history(self, limit: int) -> bool:
        """The devices take turns. Each has its queues read one after another, so that they do not vie for its birth."""
        firsts: dict[str | int, UnreadRange] = {}
        for unread in self._lanes.unread_ranges.values():
            firsts.setdefault(unread.device_id or unread.queue, unread)
        moving = list(firsts.values())
        moved = False
        while moving and self._sequencer.packets < limit and self._history_bytes < _HISTORY_IN_FLIGHT:
            self._turn += 1
            unread = moving[self._turn % len(moving)]
            if not self._send_oldest(unread):
                moving.remove(unread)
                moved = moved or unread.queue not in self._lanes.unread_ranges
        return moved

    def _send_oldest(self, unread: UnreadRange) -> bool:
        """Returns whether the range can go on right away."""
        if time.monotonic() < unread.rests_until or (unread.device_id and self._must_wait(unread.device_id)):
            return False
        if not (oldest := self._lanes.oldest(unread)) or self._must_wait(unread.device_id):
            return False
        message = oldest[0]
        metrics = heads_and_bodies(message.payload)
        birth = self._born.get(unread.device_id)
        if birth is None or not all(head in birth.heads for head, _ in metrics):
            return self._send_birth_for(unread, birth)
        most = self._sequencer.most_bytes("DDATA", unread.device_id)
        unread.next_id = message.id + 1
        pieces, left_out = self._data.pieces(message, metrics, birth, most, historical=True)
        self._send_data(message, pieces, left_out, history_bytes=len(message.payload))
        return True

    def _must_wait(self, device_id: str) -> bool:
        """Whether the review owes the device a birth or a death first, or the broker has yet to take its birth."""
        device = self._device(device_id)
        birth = self._born.get(device_id)
        if birth and not birth.confirmed:
            return True
        if birth is None and time.monotonic() < self._refused_until.get(device_id, 0):
            return True
        if device.state == "alive":
            return not (birth and birth.alive and birth.version == device.version)
        return device.state == "forming" or bool(birth and birth.alive)

    def _send_birth_for(self, unread: UnreadRange, before: Birth | None) -> bool:
        former: dict[str, bytes] = {}
        for message in self._lanes.oldest(unread, _LOOK_AHEAD):
            for head in {head for head, _ in heads_and_bodies(message.payload)}:
                former.setdefault(name_of(head), head)
        if self._send_birth(unread.device_id, (before.former if before else {}) | former):
            return True
        unread.rests_until = time.monotonic() + RETRY_BIRTH
        return False

    def _send_data(self, message: Stored, pieces: list[bytes], left_out: int, *, history_bytes: int) -> None:
        self._lanes.lend(message)
        self._history_bytes += history_bytes
        answered = partial(self._answered, message, self._born[message.source], left_out, history_bytes)
        self._sequencer.send("DDATA", message.source, pieces, answered)

    def _answered(self, message: Stored, birth: Birth, left_out: int, history_bytes: int, refusal: int) -> None:
        self._history_bytes -= history_bytes
        if refusal:
            self._withdraw(message.source, birth)
        else:
            self._on_trust.note(message)
        if self._lanes.settle(message, accepted=not refusal):
            self._status.count_published(max(now_us() - message.received_us, 0) / 1e6)
            if left_out:
                self._backlog.count_left_out(message, left_out)
