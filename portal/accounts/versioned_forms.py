"""An admin's form carries the version that it was opened at, so that a second editor cannot undo the first unasked."""

import hashlib
from functools import cached_property
from typing import Any

from django import forms

from portal.accounts.audit import last_saved, target_of


class VersionedForm(forms.ModelForm[Any]):
    @cached_property
    def stored_version(self) -> str:
        return hashlib.sha256(repr(self.initial).encode()).hexdigest()[:16]

    @property
    def read_version(self) -> str:
        return str(self.data.get("_version") or self.stored_version)

    @property
    def is_stale(self) -> bool:
        return self.read_version != self.stored_version and bool(self.differences)

    @property
    def last_saved(self) -> str:
        return last_saved(target_of(self.instance))

    @property
    def differences(self) -> list[Any]:
        """Before is what is stored, and after what was typed."""
        return [
            {"setting": self[name].label, "before": self.initial[name], "after": self.cleaned_data.get(name)}
            for name in self.changed_data
            if name in self.initial
        ]

    def is_valid(self) -> bool:
        return super().is_valid() and not self.is_stale
