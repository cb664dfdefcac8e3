from django.http import HttpResponse
from ninja import Router
from pydantic import BaseModel

from portal.accounts.authentication import ADMIN, ApiRequest
from portal.configuration import sections
from portal.configuration.items import Source, decode_text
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
