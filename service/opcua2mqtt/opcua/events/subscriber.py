"""One events group on one connection: its monitored item, the calls for a refresh, and what its status says.

Fields come without names, so an item is never changed. Its selection is stored with it, and a resumed subscription is
read by that. Any other selection needs a new subscription.
"""

import asyncio
import math
from collections.abc import Callable

from opcua2mqtt.codes import StatusCodes, is_bad, status_name
from opcua2mqtt.config import EventsConfig
from opcua2mqtt.model import Gap, Instant, TagTable
from opcua2mqtt.opcua.events import calls
from opcua2mqtt.opcua.events.calls import HANDLE, SERVER, SUBSCRIPTION, Lack
from opcua2mqtt.opcua.events.recorder import EventRecorder
from opcua2mqtt.opcua.events.types import EventTypes
from opcua2mqtt.opcua.nodes.watch import LONGEST_RETRY, Nodes
from opcua2mqtt.opcua.sink import EventSink
from opcua2mqtt.opcua.subscription.calls import SubscriptionLost, create_subscription, modify_subscription
from opcua2mqtt.opcua.subscription.context import SessionContext
from opcua2mqtt.opcua.subscription.monitored import Item, Keeper, SelectedField
from opcua2mqtt.opcua.tasks import until_first_ends
from opcua2mqtt.status import GroupStatus

# Seconds until what the server lacks is looked for again. A PLC that has just started may still be adding it.
_FIRST_RETRY = 1.0
_LONGEST_SURVEY_PAUSE = 600.0
_OVERFULL = "the server retains more alarms than the bridge keeps, so their list is incomplete"


class EventSubscriber:
    """Keeps one group's event item, while the session's Publish loop feeds its recorder."""

    def __init__(
        self, context: SessionContext, nodes: Nodes, sink: EventSink, status: GroupStatus, keeper: Keeper
    ) -> None:
        self._session = context.session
        self._publishing = context.publishing
        self._nodes = nodes
        self._sink = sink
        self._status = status
        self._keeper = keeper
        self._resume_window = context.reconnect.resume_window
        self._monitored = keeper.monitored
        self._first_config = nodes.group.events or EventsConfig()
        self._types = EventTypes(context.session)
        self._recorder = EventRecorder(
            context.session, context.catalog, self._monitored, sink, self._types, self._config, self._report_revised
        )
        self._refresh_trouble: str | None = None

    def _config(self) -> EventsConfig:
        """After an edit that needs a new item, this group is stopped. Until then its old keys hold."""
        edited = self._nodes.group.events
        return edited if edited and edited.requested == self._first_config.requested else self._first_config

    async def run(self, on_streaming: Callable[[], None]) -> None:
        """Until its subscription or the link is lost, or a call is refused that it cannot do without."""
        lost: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._status.tags = TagTable()  # in case the group read values before an edit
        self._publishing.add(self._recorder, lambda loss: None if lost.done() else lost.set_exception(loss))
        if self._monitored.items:
            self._nodes.log.info("source.resumed")
            self._begin()
        try:
            await until_first_ends(lost, self._keep_item(on_streaming), self._keep_refreshing())
        except SubscriptionLost:
            self._sink.alarms.doubt()
            raise
        finally:
            self._publishing.remove(self._recorder)

    def _begin(self) -> None:
        notifier = self._monitored.tags.tags[HANDLE].node_id
        self._recorder.refresh.expects_markers = notifier == SERVER
        self._recorder.refresh.queue_size = self._monitored.items[HANDLE].terms.queue_size
        self._publishing.begin(self._recorder)

    async def _keep_item(self, on_streaming: Callable[[], None]) -> None:
        if not self._monitored.items:
            await self._subscribe(on_streaming)
        await self._recorder.caught_up.wait()
        pause = _FIRST_RETRY
        while True:
            config = self._config()
            survey = await calls.survey(self._types, config)
            selection = self._monitored.selection
            if selection and not {each.path for each in survey.fields} <= {each.path for each in selection.fields}:
                raise SubscriptionLost("the server's event types have gained a field that is asked for")
            self._report_lacks(survey.lacks)
            self._report_revised()
            on_streaming()
            pause = min(4 * pause, _LONGEST_SURVEY_PAUSE)
            await self._nodes.wait_for_edit(pause if survey.lacks else math.inf)
            if self._config() != config:  # the list was made through another filter
                self._recorder.refresh.lost()

    async def _subscribe(self, on_streaming: Callable[[], None]) -> None:
        """Returns once there is an item."""
        recorder = self._recorder
        checkpoint = self._sink.checkpoint
        self._sink.alarms.doubt()
        missed_since = None
        cause = "the subscription could not be resumed"
        if checkpoint:
            missed_since = checkpoint.complete_by(self._session.channel.clock_offset_us).earlier(checkpoint.lag_us)
            recorder.unread_since = missed_since
            recorder.declare(Gap.since(missed_since, cause))
        await self._keeper.begin_change()
        pause = _FIRST_RETRY
        while True:
            tried = Instant.now()
            survey = await calls.survey(self._types, self._config())
            if (lack := await self._create_item(survey.fields)) is None:
                break
            if not checkpoint:
                missed_since = tried
                cause = "the notifier has appeared since it was last tried"
            self._report_lacks({"notifier": lack} | survey.lacks)
            self._sink.alarms.settle()
            on_streaming()
            await self._session.channel.sleep(pause)
            pause = min(2 * pause, LONGEST_RETRY)
        if missed_since:
            recorder.declare(Gap.since(missed_since, cause))
        recorder.unread_since = None
        recorder.note_progress()  # or a kill before the first event would leave nothing to start a gap from
        await self._keeper.end_change(self._nodes.group, tags_differ=True)
        self._begin()

    async def _create_item(self, fields: tuple[SelectedField, ...]) -> Lack | None:
        session = self._session
        monitored = self._monitored
        config = self._first_config
        notifier = await calls.find_notifier(session, config)
        if isinstance(notifier, Lack):
            return notifier
        assert notifier.node_id is not None
        if not monitored.subscriptions:
            number, granted = await create_subscription(session, SUBSCRIPTION, self._resume_window)
            monitored.subscriptions[number] = granted
            granted = await modify_subscription(session, number, granted, SUBSCRIPTION, self._resume_window)
            monitored.subscriptions[number] = granted
        [number] = monitored.subscriptions
        created = await calls.create_item(session, number, notifier.node_id, fields, config.queue_size)
        if isinstance(created, Lack):
            return created
        monitored.selection = created.selection
        monitored.tags.add(notifier)
        monitored.terms = {created.terms}
        monitored.items[HANDLE] = Item(number, created.id, created.terms)
        return None

    async def _keep_refreshing(self) -> None:
        recorder = self._recorder
        refresh = recorder.refresh
        while True:
            await recorder.refresh_due.wait()
            self._sink.refresh_asked()
            refresh.ask(recorder.complete_by_server_us)
            recorder.refresh_due.clear()
            status = await calls.condition_refresh(self._session, self._monitored.items[HANDLE].subscription_id)
            refresh.answered(granted=not is_bad(status))
            is_refused = is_bad(status) and status != StatusCodes.BadRefreshInProgress
            self._refresh_trouble = calls.cannot_refresh(status) if is_refused else None
            self._report_revised()

    def _report_lacks(self, lacks: dict[str, Lack]) -> None:
        status = self._status
        refused = {name: status_name(lack.status) for name, lack in lacks.items()}
        for name, lack in lacks.items():
            if status.refused.get(name) != refused[name]:
                self._nodes.log.warning("events.refused", name=name, status=refused[name], reason=lack.reason)
        status.reasons = {name: lack.reason for name, lack in lacks.items()}
        if status.refused != refused:
            status.refused = refused
            status.changed()

    def _report_revised(self) -> None:
        monitored = self._monitored
        config = self._first_config
        sentences = calls.shortfalls(monitored.subscriptions.values(), monitored.terms, config, self._resume_window)
        if self._refresh_trouble and self._nodes.group.publishes_alarm_list:
            sentences.append(self._refresh_trouble)
        elif self._sink.alarms.overfull:
            sentences.append(_OVERFULL)
        elif self._recorder.refresh.failures:
            sentences.append(calls.refresh_is_cut(monitored.items[HANDLE].terms.queue_size, config))
        self._nodes.report_revised(sentences)
