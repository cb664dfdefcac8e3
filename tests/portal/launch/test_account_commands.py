import httpx

from tests.support.installation import unique
from tests.support.visits import visitor


def is_logged_in(browser, installation):
    return browser.get(f"{installation.url}/api/v1/buses/local").status_code == 200


def password_works(installation, name, password):
    with visitor() as browser:
        browser.get(f"{installation.url}/login/")
        (csrf_token,) = browser.cookies.values()
        form = {"username": name, "password": password, "csrfmiddlewaretoken": csrf_token}
        browser.post(f"{installation.url}/login/", data=form)
        return is_logged_in(browser, installation)


def test_a_user_is_added_and_given_a_password_and_a_new_link(installation):
    name = unique("ada")
    with visitor() as browser:
        browser.get(installation.run("user", "add", name, "--role", "Operator").stdout.strip())
        assert is_logged_in(browser, installation)
        assert f"{name}\toperator" in installation.run("user", "list").stdout.splitlines()

        installation.run("user", "password", name, input="a long pass phrase\r\n")
        assert not is_logged_in(browser, installation)
        assert password_works(installation, name, "a long pass phrase")

        browser.get(installation.run("user", "link", name).stdout.strip())
        assert is_logged_in(browser, installation)


def test_mistakes_with_users_are_explained(installation):
    for arguments, expected in [
        (("add", "admin"), "already exists"),
        (("link", "nobody"), "there is no user 'nobody'"),
        (("password", "admin"), "too short"),
    ]:
        result = installation.run("user", *arguments, check=False, input="abc\n")
        assert (result.returncode, result.stdout) == (1, "")
        assert expected in result.stderr


def test_a_token_works_until_it_is_revoked(installation):
    name = unique("script")
    (token,) = installation.run("token", "create", name, "--role", "viewer").stdout.splitlines()
    with httpx.Client(headers={"Authorization": f"Bearer {token}"}, trust_env=False) as script:
        assert is_logged_in(script, installation)
        installation.run("token", "revoke", name)
        assert not is_logged_in(script, installation)
    again = installation.run("token", "revoke", name, check=False)
    assert again.returncode == 1
    assert f"there is no token {name!r}" in again.stderr
