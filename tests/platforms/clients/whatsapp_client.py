"""Has pywa check a webhook of the WhatsApp mock, and answer it through the mock's API."""

import sys

import httpx
from pywa import WhatsApp, errors, types, utils


def main(url: str, token: str, secret: str, body: str, signature: str) -> None:
    assert utils.webhook_updates_validator(secret, body.encode(), signature)
    session = httpx.Client()
    client = WhatsApp(phone_id="900", token=token, session=session, server=None, verify_token="word", app_secret=secret)
    session.base_url = httpx.URL(url)
    messages: list[types.Message] = []
    client.on_message()(lambda _, message: messages.append(message))
    client.webhook_update_handler(body.encode())
    (message,) = messages
    assert (message.text, message.from_user.bsuid) == ("héllo", "US.1001")

    assert message.indicate_typing()
    for text, refusal in [("too soon", errors.TooManyMessages), ("x" * 4097, errors.WhatsAppError)]:
        try:
            client.send_message("US.1001", text)
        except refusal:
            continue
        raise AssertionError(f"expected {refusal.__name__}")
    assert client.send_message("US.1001", "answered").id.startswith("wamid.")
    assert client.upload_media(b"text", mime_type="text/plain", filename="a.txt").id == "62"


main(*sys.argv[1:])
