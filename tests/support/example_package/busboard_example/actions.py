from pathlib import Path

from cep.rules import Action, ActionParameter


class Journal(Action):
    name = "journal"
    label = "Journal"
    description = "Appends a line to a file"
    parameters = (
        ActionParameter("file", "File", required=True),
        ActionParameter("line", "Line", default="${rule} ${state}", tokens=True),
    )

    def start(self):
        self.files = {}

    def stop(self):
        for file in self.files.values():
            file.write("stopped\n")
            file.close()

    def check(self, params):
        if not Path(params["file"]).is_absolute():
            raise ValueError("file is a relative path; begin it with /")

    def perform(self, notice, params):
        if params["file"] not in self.files:
            self.files[params["file"]] = Path(params["file"]).open("a", buffering=1)  # noqa: SIM115
        self.files[params["file"]].write(self.text(notice, params) + "\n")

    def text(self, notice, params):
        return notice.title(params["line"])

    def details(self, notice, params):
        return f"In {Path(params['file']).name}"
