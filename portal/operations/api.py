from django.http import HttpResponse
from ninja import Router

from portal.accounts.authentication import ANY_VIEWER, VIEWER, ApiRequest
from portal.operations.prometheus import exposition
from portal.operations.status import open_status
from portal.runtime.schemas import Status

router = Router(tags=["Status"], auth=VIEWER)

_TEXT = {"description": "Prometheus's text format", "content": {"text/plain": {"schema": {"type": "string"}}}}


@router.get("/status", response=Status, auth=ANY_VIEWER, summary="Workers and components")
async def status(request: ApiRequest) -> Status:
    return await open_status(request.auth)


@router.get("/prometheus", summary="Figures for Prometheus", openapi_extra={"responses": {200: _TEXT}})
async def prometheus(request: ApiRequest) -> HttpResponse:
    return HttpResponse(await exposition(), content_type="text/plain; version=0.0.4; charset=utf-8")
