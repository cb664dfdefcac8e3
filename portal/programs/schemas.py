"""What the routes and socket topics of programs take and give."""

from typing import Literal

from pydantic import BaseModel, Field

from bus.programs.console import Direction, Level
from bus.programs.definition import Program, Template
from portal.core.http.file_readings import ReadingParams


class Counters(BaseModel):
    position: int = Field(
        description="A publisher's place among its `total` messages; a total of 0 is for ever"
    )
    total: int
    sent: int
    received: int
    answered: int
    timed_out: int
    mismatched: int
    skipped: int = Field(description="Replies to messages without a reply subject")
    left_out: int = Field(
        description="Control subjects, inboxes and deliveries to consumers that were not sent"
    )
    dropped: int
    errors: int


class ProgramInfo(BaseModel):
    name: str
    kind: Literal["publisher", "subscriber", "simulator"]
    description: str
    bus: str = Field(description="Empty for a program with transport settings of its own")
    owner: str
    state: Literal["stopped", "starting", "running", "failing", "delivering", "finished", "failed"]
    problem: str
    rate: float
    counters: Counters
    backlog: dict[str, int] = Field(
        description="The messages in its ledger file that each certified listener has not confirmed"
    )
    latency_ms: dict[str, float] = Field(description="p50, p90, p99 and max, within 1%")
    recording: int | None
    recording_bus: str


class ProgramList(BaseModel):
    """Also the frame of the socket's `programs` topic."""

    items: list[ProgramInfo]
    next: str | None


class LogLine(BaseModel):
    time: str
    level: Level
    text: str
    repeats: int


class ConsoleMessage(BaseModel):
    time: str
    direction: Direction
    subject: str
    reply: str
    format: str
    preview: str


class ProgramConsole(ProgramInfo):
    """Also the frame of the socket's `program` topic. Both lists are newest first."""

    log: list[LogLine]
    messages: list[ConsoleMessage]


class ProgramName(BaseModel):
    name: str


class SaveProgram(BaseModel):
    program: Program
    version: str | None = Field(None, description="The one that was read, or empty for a new program")


class StartProgram(BaseModel):
    variable_set: str = ""
    variables: dict[str, str] = {}


class VariableValues(BaseModel):
    values: dict[str, str]
    read: dict[str, str] | None = Field(
        None, description="The values that were read. With them, only the variables that differ are changed."
    )


class VariableSetInfo(BaseModel):
    name: str
    values: dict[str, str]
    version: str


class VariableSetList(BaseModel):
    items: list[VariableSetInfo]
    next: str | None


class DatabaseList(BaseModel):
    items: list[ProgramName]
    next: str | None


class Select(BaseModel):
    select: str = Field(max_length=100_000)


class RowFileParams(ReadingParams):
    file_name: str = Field(max_length=300)
    marker: list[str] = Field([], description="Names that the header is likely to hold")


class RowSet(BaseModel):
    rows: list[dict[str, str]]


class ResponseTrial(BaseModel):
    program: Program
    sample: Template = Field(description="An incoming message")
    response: int = Field(0, ge=0, description="Which of the program's responses, from 0")


class PreviewField(BaseModel):
    path: str = Field(description="As an expression or a mapping names it")
    depth: int
    name: str
    type: str
    value: str


class PreviewMessage(BaseModel):
    subject: str
    format: str
    text: str
    headers: list[PreviewField]
    fields: list[PreviewField]


class ResponsePreview(BaseModel):
    sample: PreviewMessage
    own: PreviewMessage = Field(description="The response before its mappings")
    result: PreviewMessage | None = Field(
        description="The response after them, whether or not it would be sent"
    )
    sent_to: list[str]
    delay_seconds: float
    notes: list[str] = Field(description="Mistakes, and why it would not be sent")


class SimulatorProposal(BaseModel):
    program: Program
    sample: Template
    has_reply: bool = Field(description="Whether the bus's log holds a reply to it")
