from ninja import Router

from portal.accounts.authentication import ANY_VIEWER, ApiRequest
from portal.core.http.schemas import Me

router = Router(tags=["Access"])


@router.get("/me", response=Me, auth=ANY_VIEWER, summary="Who is calling")
async def me(request: ApiRequest) -> Me:
    principal = request.auth
    return Me(name=principal.name, role=principal.role.value, restricted_role=principal.role_name or None)
