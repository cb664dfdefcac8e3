from typing import Any

from django.http import HttpResponse
from ninja import Query, Router

from portal.accounts.authentication import ADMIN, VIEWER, ApiRequest
from portal.configuration import sections
from portal.configuration.audit import api as audit_api
from portal.configuration.items import Source, decode_text
from portal.configuration.plans import Plan, Reference, Terms
from portal.configuration.services import SERVICES, Service
from portal.configuration.specs import refusal
from portal.core.db.connections import in_thread
from portal.core.http.charsets import Encoding, ResponseCharset

_YAML = "application/yaml"

router = Router(tags=["Configuration"], auth=ADMIN)
router.add_router("", audit_api.router)


@router.get("/configuration", summary="The configuration as YAML, without secrets")
async def export_configuration(request: ApiRequest) -> HttpResponse:
    return HttpResponse(await in_thread(sections.export, request.auth), f"{_YAML}; charset=utf-8")


@router.post(
    "/configuration",
    response=Plan,
    summary="Apply YAML: all or nothing, deleting nothing",
    openapi_extra={"requestBody": {"required": True, "content": {_YAML: {"schema": {"type": "string"}}}}},
)
async def apply_configuration(
    request: ApiRequest, response: HttpResponse, terms: Query[Terms], encoding: Encoding = ""
) -> Plan:
    source = Source(
        "the request", decode_text(request.body, "the request", ResponseCharset(encoding, response))
    )
    return await in_thread(sections.apply, request.auth, [source], terms)


def _add_routes(service: Service[Any, Any]) -> None:
    path, spec = f"/configuration/{service.section}/{{name}}", service.spec

    async def get(request: ApiRequest, response: HttpResponse, name: str) -> Any:
        row = await in_thread(service.named, name)
        response["ETag"] = f'"{await in_thread(service.version_of, row)}"'
        return await in_thread(service.export_one, row)

    async def delete(request: ApiRequest, name: str, terms: Query[Terms]) -> Plan:
        return await in_thread(service.delete_named, request.auth, name, terms)

    async def users(request: ApiRequest, name: str) -> list[Reference]:
        return await in_thread(lambda: service.users([service.named(name)]))

    async def put(request: ApiRequest, name: str, body: spec, terms: Query[Terms]) -> Plan:  # type: ignore[valid-type]
        if vars(body)["name"] != name:
            raise refusal(
                "name", f"the body names another {service.noun} than the address; make them the same"
            )
        return await in_thread(lambda: service.save(request.auth, body, "from the API", terms=terms))

    router.get(path, operation_id=f"get_{service.section}", summary=f"One {service.noun}, as it is exported")(
        get
    )
    router.put(
        path,
        operation_id=f"put_{service.section}",
        response=Plan,
        summary=f"Create or replace one {service.noun}",
    )(put)
    router.delete(
        path, operation_id=f"delete_{service.section}", response=Plan, summary=f"Delete one {service.noun}"
    )(delete)
    router.get(
        f"{path}/users",
        operation_id=f"users_of_{service.section}",
        response=list[Reference],
        summary=f"What uses one {service.noun}",
        auth=ADMIN if service.is_confidential else VIEWER,
    )(users)


for each in SERVICES:
    if "name" in each.spec.model_fields:
        _add_routes(each)
