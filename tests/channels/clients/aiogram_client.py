"""Drives the Telegram mock with aiogram, whose models check the shape of every answer."""

import asyncio
import io
import sys
from collections.abc import Awaitable

from aiogram import Bot
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer
from aiogram.exceptions import TelegramAPIError, TelegramBadRequest, TelegramConflictError, TelegramRetryAfter
from aiogram.types import ReactionTypeEmoji


async def refused(call: Awaitable[object], kind: type[TelegramAPIError]) -> None:
    try:
        await call
    except kind:
        return
    raise AssertionError(f"expected {kind.__name__}")


async def main(url: str, token: str) -> None:
    async with Bot(token, session=AiohttpSession(api=TelegramAPIServer.from_base(url))) as bot:
        assert (await bot.get_me()).username == "claw_bot"
        (update,) = await bot.get_updates()
        assert update.message is not None and update.message.text == "hello"
        assert await bot.get_updates(offset=update.update_id + 1) == []

        chat = update.message.chat.id
        await refused(bot.send_message(chat, "too soon"), TelegramRetryAfter)
        sent = await bot.send_message(chat, "<b>a &lt; b</b>", parse_mode="HTML")
        assert sent.text == "a < b"
        await bot.edit_message_text("edited", chat_id=chat, message_id=sent.message_id)
        await refused(bot.send_message(chat, "x" * 4097), TelegramBadRequest)
        await refused(bot.send_message(chat, "<b>open", parse_mode="HTML"), TelegramBadRequest)
        assert await bot.send_chat_action(chat, "typing")
        assert await bot.set_message_reaction(chat, 1, [ReactionTypeEmoji(emoji="👍")])
        file = io.BytesIO()
        await bot.download("note", file)
        assert file.getvalue() == b"bytes"

        assert await bot.set_webhook("https://bot.example/hook")
        await refused(bot.get_updates(), TelegramConflictError)


asyncio.run(main(*sys.argv[1:]))
