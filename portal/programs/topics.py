from collections.abc import AsyncGenerator

from portal.accounts.roles import Principal, Role
from portal.core.db.connections import in_thread
from portal.programs.models import Program
from portal.programs.overview import program_console, program_infos
from portal.programs.schemas import ProgramConsole, ProgramList, ProgramName
from portal.sockets.topics import NoParams, on_change, topic


@topic("programs", NoParams, ProgramList)
def programs(principal: Principal, params: NoParams) -> AsyncGenerator[ProgramList]:
    principal.require(Role.VIEWER)

    async def read() -> ProgramList:
        return ProgramList(items=await program_infos(await in_thread(list, Program.objects.all())), next=None)

    return on_change(read, pause_seconds=0.5)


@topic("program", ProgramName, ProgramConsole)
def program(principal: Principal, params: ProgramName) -> AsyncGenerator[ProgramConsole]:
    principal.require(Role.VIEWER)
    return on_change(lambda: program_console(params.name), pause_seconds=0.3)
