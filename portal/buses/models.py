from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import combinations
from typing import TYPE_CHECKING

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from bus.codecs import CodecError, Schema
from bus.control import control_matcher
from bus.errors import BusboardError
from bus.limits import GIB, MIB
from bus.subjects import SubjectError, Syntax
from bus.text.durations import duration_text, read_seconds
from bus.text.sizes import read_size, size_text
from bus.transports import KINDS
from bus.transports.base import CHOSEN_PATTERNS, ENVIRONMENT_PREFIX, BusKind, Option, OptionError, Transport
from bus.transports.missing import missing_kind
from portal.buses.claims import ClaimingTransport
from portal.core import encryption
from portal.core.db.validators import validate_name
from portal.runtime.component import revision_of
from portal.runtime.partitions import partitions_field

if TYPE_CHECKING:
    from bus.codecs.protobuf import DescriptorSet

LOCAL_BUS = "local"
DEFAULT_METRICS_DEPTH = 2
DEFAULT_ROLLING_BYTES = 10 * GIB
# In Base64 it still fits in a configuration file.
MAX_DESCRIPTOR_SET_BYTES = 2 * MIB


class Bus(models.Model):
    name = models.CharField(max_length=64, unique=True, validators=[validate_name])
    kind = models.CharField(max_length=32)
    description = models.CharField(max_length=300, blank=True)
    subjects = models.JSONField(default=list, blank=True)
    # Whether it also watches what the broker's other clients use, on a kind that can.
    follow_clients = models.BooleanField(default=False)
    exclude = models.JSONField(default=list, blank=True)
    partitions = partitions_field(
        "Splits its bridge over workers. The patterns are dealt out in turn, and must not overlap."
    )
    writable = models.BooleanField(
        default=False, help_text="Operators may publish to it. Off, Busboard only listens."
    )
    enabled = models.BooleanField(default=True)
    metrics_depth = models.PositiveSmallIntegerField(
        default=DEFAULT_METRICS_DEPTH,
        validators=[MinValueValidator(1), MaxValueValidator(16)],
        help_text="The Metrics page counts this bus's traffic by so many elements of the subject.",
    )
    # Of its rolling recording. With no bytes it keeps none, and with no seconds only the size limits it.
    rolling_bytes = models.BigIntegerField(default=0)
    rolling_seconds = models.PositiveIntegerField(default=0)
    options = models.JSONField(default=dict, blank=True)
    encrypted_options = models.TextField(blank=True)

    class Meta:
        ordering = ["name"]
        verbose_name_plural = "buses"

    def __str__(self) -> str:
        return self.name

    @property
    def bus_kind(self) -> BusKind:
        if kind := KINDS.get(self.kind):
            return kind
        stored = [Option(name, name) for name in self.options]
        return missing_kind(
            self.kind, stored + [Option(name, name, secret=True) for name in self.stored_secrets()]
        )

    @property
    def broker(self) -> str:
        """The same for two buses with the same address."""
        return self.name if self.bus_kind.is_built_in else f"{self.kind} {sorted(self.options.items())}"

    @property
    def syntax(self) -> Syntax:
        return self.bus_kind.syntax

    @property
    def watched_patterns(self) -> list[str]:
        """The widest that its log may hold. A connection narrows `everything` to what the clients use."""
        return [self.syntax.everything, *self.subjects] if self.follow_clients else list(self.subjects)

    @property
    def harmful_patterns(self) -> list[str]:
        return list(filter(self.bus_kind.footprint.is_harmful, self.subjects))

    @property
    def is_rolling(self) -> bool:
        return self.rolling_bytes > 0

    def set_rolling(self, age: str, size: str) -> None:
        """Both as people type them. With neither, there is no rolling recording."""
        try:
            self.rolling_seconds = round(read_seconds(age or 0))
        except BusboardError as error:
            raise OptionError("rolling_age", str(error)) from None
        try:
            self.rolling_bytes = read_size(size) if size else DEFAULT_ROLLING_BYTES * bool(age)
        except BusboardError as error:
            raise OptionError("rolling_size", str(error)) from None

    def rolling_texts(self) -> dict[str, str]:
        unit, name = next(
            each for each in ((GIB, "GiB"), (MIB, "MiB"), (1, "")) if not self.rolling_bytes % each[0]
        )
        age = {"rolling_age": duration_text(self.rolling_seconds)} if self.rolling_seconds else {}
        return age | {"rolling_size": f"{self.rolling_bytes // unit}{name}"} if self.is_rolling else {}

    @property
    def revision(self) -> str:
        """Changes only with what the bridge depends on, since restarting it costs an outage."""
        # A bridge that follows takes further patterns as they come.
        subjects = None if self.follow_clients else self.subjects
        return revision_of(self.kind, subjects, self.exclude, self.options, self.encrypted_options)

    def stored_secrets(self) -> dict[str, str]:
        """Empty if the key has changed, so that they can be entered again."""
        with suppress(encryption.SecretError):
            return encryption.decrypt(self.encrypted_options)
        return {}

    @property
    def has_unreadable_secrets(self) -> bool:
        return bool(self.encrypted_options) and not self.stored_secrets()

    def shown_options(self) -> dict[str, str]:
        known = self.options | dict.fromkeys(self.stored_secrets(), encryption.STORED)
        return {option.name: known[option.name] for option in self.bus_kind.options if option.name in known}

    def secret_variables(self) -> dict[str, str]:
        """The secrets that are written as env:VARIABLE."""
        names = [option.name for option in self.bus_kind.options if option.secret]
        return {name: self.options[name] for name in names if name in self.options}

    def set_options(self, given: Mapping[str, str]) -> None:
        """A secret that is left out, or given as STORED, keeps its value; an empty one is removed."""
        self._protect_unreadable_secrets(given)
        stored = self.stored_secrets()
        known = self.secret_variables() | stored
        options, kept = {}, []
        for option in self.bus_kind.options:
            value = given.get(
                option.name, encryption.STORED if option.secret and option.name in stored else ""
            )
            if option.secret and value == encryption.STORED:
                if option.name not in known:
                    raise OptionError(
                        option.name, "this installation has none stored; give it, or env:VARIABLE"
                    )
                value = known[option.name]
                kept.append(option.name)
            if value:
                options[option.name] = value
            elif option.required:
                raise OptionError(option.name, f"this is required. {option.help}")
        self._refuse_move(options, kept)
        options = self.bus_kind.clean(options)
        secrets = {name: options.pop(name) for name in self._secret_names(options)}
        self.options = options
        if secrets != stored or not secrets:
            self.encrypted_options = encryption.encrypt(secrets)

    def _refuse_move(self, options: Mapping[str, str], kept: Sequence[str]) -> None:
        # A login inside the URL is given anew too, and replaces the placeholder.
        placeholder = f"{ENVIRONMENT_PREFIX}KEPT"
        cleaned = self.bus_kind.clean({**options, **dict.fromkeys(kept, placeholder)})
        before, after = (
            [
                f"{option.name} {part}"
                for option in self.bus_kind.address_options
                for part in each.get(option.name, "").split(", ")
            ]
            for each in (self.options, cleaned)
        )
        try:
            encryption.refuse_move([name for name in kept if cleaned.get(name) == placeholder], before, after)
        except encryption.MovedSecretError as error:
            raise OptionError(error.part, error.problem) from None

    def _protect_unreadable_secrets(self, given: Mapping[str, str]) -> None:
        """Under a wrong key they cannot be kept, so they give way only to secrets that are given anew."""
        names = [option.name for option in self.bus_kind.options if option.secret]
        is_given = any(given.get(name, encryption.STORED) != encryption.STORED for name in names)
        if not is_given and "@" not in given.get("url", ""):
            try:
                encryption.decrypt(self.encrypted_options)
            except encryption.SecretError as error:
                raise OptionError(names[0], str(error)) from None

    def set_patterns(
        self, subjects: Sequence[str] | None, exclude: Sequence[str], *, follow_clients: bool | None = None
    ) -> None:
        """After `partitions` is set. With neither `subjects` nor `follow_clients`, it watches all that is harmless."""
        kind = self.bus_kind
        self.follow_clients = (
            kind.can_follow and subjects is None if follow_clients is None else follow_clients
        )
        if self.follow_clients and not kind.can_follow:
            raise OptionError(
                "follow_clients", f"a {kind.name} bus cannot learn what its clients use; leave this out"
            )
        if subjects is None:
            subjects = [] if kind.can_follow else [self.syntax.everything]
        self.subjects = list(dict.fromkeys(subjects))
        self.exclude = list(dict.fromkeys(exclude))
        for setting, patterns in (("subjects", self.subjects), ("exclude", self.exclude)):
            try:
                for pattern in patterns:
                    self.syntax.check_pattern(pattern)
            except SubjectError as error:
                raise OptionError(setting, str(error)) from None
        if self.follow_clients and (harmful := self.harmful_patterns):
            raise OptionError(
                "subjects",
                f"{harmful[0]!r} takes in {kind.footprint.off_limits}, which following the clients never does; "
                "narrow it, or watch patterns or everything instead",
            )
        if self.partitions > 1:
            self._check_split()

    def _check_split(self) -> None:
        if self.follow_clients and self.subjects:
            raise OptionError(
                "partitions", "a bus that follows its clients has one; watch only patterns to split it"
            )
        if len(self.subjects) < self.partitions:
            example = " and ".join(self.syntax.below([word]) for word in ("orders", "quotes"))
            raise OptionError(
                "partitions",
                f"each of the {self.partitions} needs a pattern of its own, and subjects has {len(self.subjects)}; "
                f"list some that do not overlap, such as {example}",
            )
        for (at, first), (other_at, second) in combinations(enumerate(self.subjects), 2):
            if (other_at - at) % self.partitions and self.syntax.overlap(first, second):
                raise OptionError(
                    "subjects",
                    f"{first!r} and {second!r} overlap, so two partitions would log one message; narrow one of them",
                )

    def _secret_names(self, options: Mapping[str, str]) -> list[str]:
        names = []
        for option in self.bus_kind.options:
            try:
                if (
                    option.secret
                    and option.name in options
                    and not encryption.variable_of(options[option.name])
                ):
                    names.append(option.name)
            except encryption.SecretError as error:
                raise OptionError(option.name, str(error)) from None
        return names

    def connection_options(self) -> dict[str, str]:
        """With the secrets in the clear."""
        options: dict[str, str] = self.options | encryption.decrypt(self.encrypted_options)
        for option in self.bus_kind.options:
            if option.secret and option.name in options:
                options[option.name] = encryption.resolve(options[option.name])
        return options

    def transport(self) -> Transport:
        """A connection of its own to this bus, not yet made. What it uses shows in the bus's traffic."""
        transport = self.watching_transport()
        if self.follow_clients:
            return ClaimingTransport(transport, self.name, settings.REDIS_URL, control_matcher(self.syntax))
        return transport

    def watching_transport(self, *, advisories: bool = False) -> Transport:
        """For the bridge, and for trying what it would do."""
        options = self.connection_options() | {
            "name": self.name,
            "redis_url": settings.REDIS_URL,
            "advisories": "on" if advisories else "",
            CHOSEN_PATTERNS: "\n".join(self.subjects),
        }
        return self.bus_kind.open(options)


class ProtobufSchema(models.Model):
    """A descriptor set, and which of its message types travel on which of a bus's subjects."""

    name = models.CharField(max_length=64, unique=True, validators=[validate_name])
    bus = models.ForeignKey(Bus, models.CASCADE, related_name="+")
    descriptor_set = models.BinaryField(editable=True)
    bindings = models.JSONField(default=list)  # [pattern, message type] pairs
    changed = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["name"]
        verbose_name = "Protobuf schema"

    def __str__(self) -> str:
        return self.name

    def descriptors(self) -> "DescriptorSet":
        return _read_descriptors(self.descriptor_set)

    def schemas(self) -> dict[str, Schema]:
        descriptors = self.descriptors()
        return {pattern: descriptors.message_type(name) for pattern, name in self.bindings}

    def set_descriptor_set(self, content: bytes) -> None:
        if len(content) > MAX_DESCRIPTOR_SET_BYTES:
            raise ValidationError(
                f"this is larger than {size_text(MAX_DESCRIPTOR_SET_BYTES)}; "
                "give protoc fewer files, and leave out --include_source_info"
            )
        try:
            _read_descriptors(content)
        except CodecError as error:
            raise ValidationError(str(error)) from None
        self.descriptor_set = content

    def set_bindings(self, given: Sequence[Sequence[str]]) -> None:
        """After the bus and the descriptor set are set. Types are stored by their full names."""
        if not given:
            raise ValidationError("there are none; give at least one subject with its type")
        descriptors = self.descriptors()
        others = ProtobufSchema.objects.filter(bus=self.bus).exclude(pk=self.pk)
        owners = {pair[0]: name for name, pairs in others.values_list("name", "bindings") for pair in pairs}
        bindings = []
        for pattern, type_name in given:
            if pattern in owners:
                raise ValidationError(f"{pattern!r} is already bound, in {owners[pattern]!r}; keep one")
            owners[pattern] = self.name or "this schema"
            try:
                self.bus.syntax.check_pattern(pattern)
                bindings.append([pattern, descriptors.message_type(type_name).name])
            except (SubjectError, CodecError) as error:
                raise ValidationError(str(error)) from None
        self.bindings = bindings


def _read_descriptors(content: bytes | memoryview) -> "DescriptorSet":
    from bus.codecs.protobuf import DescriptorSet

    return DescriptorSet(bytes(content))
