from typing import Any

from django.http import HttpResponse
from ninja import Router
from pydantic import BaseModel

from portal.accounts.authentication import ADMIN, ApiRequest
from portal.configuration import sections
from portal.configuration.items import Source, decode_text
from portal.configuration.services import SERVICES, Service
from portal.configuration.specs import refusal
from portal.core.db.connections import in_thread
from portal.core.http.charsets import Encoding, ResponseCharset

_YAML = "application/yaml"

router = Router(tags=["Configuration"], auth=ADMIN)


class Applied(BaseModel):
    results: dict[str, str]


@router.get("/configuration", summary="The configuration as YAML, without secrets")
async def export_configuration(request: ApiRequest) -> HttpResponse:
    return HttpResponse(await in_thread(sections.export, request.auth), f"{_YAML}; charset=utf-8")


@router.post(
    "/configuration",
    response=Applied,
    summary="Apply YAML: all or nothing, deleting nothing",
    openapi_extra={"requestBody": {"required": True, "content": {_YAML: {"schema": {"type": "string"}}}}},
)
async def apply_configuration(
    request: ApiRequest, response: HttpResponse, encoding: Encoding = ""
) -> Applied:
    source = Source(
        "the request", decode_text(request.body, "the request", ResponseCharset(encoding, response))
    )
    return Applied(results=dict(await in_thread(sections.apply, request.auth, [source])))


def _add_routes(service: Service[Any, Any]) -> None:
    path, spec = f"/configuration/{service.section}/{{name}}", service.spec

    async def get(request: ApiRequest, name: str) -> Any:
        return await in_thread(lambda: service.export_one(service.named(name)))

    async def put(request: ApiRequest, name: str, body: spec) -> Applied:  # type: ignore[valid-type]
        if vars(body)["name"] != name:
            raise refusal(
                "name", f"the body names another {service.noun} than the address; make them the same"
            )
        plan = await in_thread(service.save, request.auth, body, "from the API")
        return Applied(results={plan.target: plan.result})

    router.get(path, operation_id=f"get_{service.section}", summary=f"One {service.noun}, as it is exported")(
        get
    )
    router.put(
        path,
        operation_id=f"put_{service.section}",
        response=Applied,
        summary=f"Create or replace one {service.noun}",
    )(put)


for each in SERVICES:
    if "name" in each.spec.model_fields:
        _add_routes(each)
