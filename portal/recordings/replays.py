"""Starting and controlling replays on a user's behalf."""

from django.db import transaction

from bus.errors import BusboardError
from bus.log.messages import messages_of
from bus.subjects import SubjectError
from bus.transports.listener import connected
from portal.accounts.audit import audit
from portal.accounts.roles import Principal, Role
from portal.buses.publication import writable_bus
from portal.core.db.connections import in_thread
from portal.core.db.notices import announce_configuration_change
from portal.core.errors import NotFoundError, ParameterError
from portal.core.http.parameters import time_parameter
from portal.history.access import find_recording
from portal.history.models import Recording
from portal.history.readers import StoredHistory
from portal.history.segments import store_messages
from portal.recordings import schemas
from portal.recordings.models import Replay
from portal.recordings.player import control_filter, rewriter
from portal.workbench.services import list_messages

MAX_RUNNING = 50


def _source(principal: Principal, request: schemas.StartReplay) -> Recording:
    if bool(request.recording) == bool(request.list_name):
        raise ParameterError("recording", "name either a recording or a list")
    if Replay.objects.filter(ended=None).count() >= MAX_RUNNING:
        raise BusboardError(f"{MAX_RUNNING} replays are under way; stop one first")
    if request.recording:
        return find_recording(principal, request.recording)
    # A copy, so that the list can be edited meanwhile.
    messages = list_messages(request.list_name)
    copy = Recording.objects.create(name=request.list_name, purpose=Recording.REPLAYED)
    store_messages(copy, messages)
    return copy


async def start_replay(principal: Principal, request: schemas.StartReplay) -> Replay:
    """The first messages are tried against the bus at once, so that the usual mistakes send nothing."""
    bus = await writable_bus(principal, request.bus)
    recording = await in_thread(_source, principal, request)
    history = StoredHistory(recording.pk)
    extent = await history.extent()
    first = (
        await history.start_of_time(time_parameter("since", request.since, 0))
        if request.since
        else extent.first
    )
    last = (
        await history.entry_at(await history.start_of_time(time_parameter("until", request.until, 0)))
        if request.until
        else None
    )
    replay = Replay(
        recording=recording, source_name=recording.name, bus=bus, speed=request.speed, owner=principal.name
    )
    replay.first, replay.reached, replay.end = first, first, last.end if last else extent.end
    replay.rewrites, replay.keeps_replies = (
        [[each.pattern, each.to] for each in request.rewrites],
        request.keep_replies,
    )
    replay.control_subjects = request.control_subjects
    if replay.end <= first:
        raise BusboardError(
            f"{recording} has no messages{' in this range' * bool(request.since or request.until)}"
        )
    try:
        rewritten = rewriter(replay)
    except SubjectError as error:
        raise ParameterError("rewrites", str(error)) from None
    try:
        control = control_filter(replay)
    except SubjectError as error:
        raise ParameterError("control_subjects", str(error)) from None
    async with connected(bus.transport()) as transport:
        entry = await history.entry_at(first)
        for number, message in enumerate(messages_of(entry) if entry else (), 1):
            try:
                if admitted := control.admit(rewritten(message), message):
                    transport.check(admitted)
            except BusboardError as error:
                raise BusboardError(f"message {number}: {error}. Nothing was sent.") from None
    await in_thread(_save, principal, replay)
    return replay


@transaction.atomic
def _save(principal: Principal, replay: Replay) -> None:
    replay.save()
    chosen = f", with {', '.join(replay.control_subjects)}" if replay.control_subjects else ""
    audit(
        principal,
        "replay",
        f"bus {replay.bus}",
        f"{replay.source_name}: {replay.end - replay.first:,} messages{chosen}",
    )
    announce_configuration_change()


@transaction.atomic
def control_replay(principal: Principal, replay_id: int, requested_state: str) -> None:
    principal.require(Role.OPERATOR)
    replay = Replay.objects.filter(pk=replay_id).first()
    if replay is None:
        raise NotFoundError(f"there is no replay {replay_id}")
    if replay.ended or replay.requested_state == Replay.STOPPED:
        raise BusboardError(f"replay {replay_id} has ended; start another")
    Replay.objects.filter(pk=replay_id).update(requested_state=requested_state)
    audit(principal, "replay", f"bus {replay.bus}", f"{replay.source_name}: {requested_state}")
    announce_configuration_change()
