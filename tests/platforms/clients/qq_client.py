"""Drives the QQ mock with NoneBot's adapter, whose models check the shape of every frame."""

import asyncio
import sys

import nonebot
from nonebot.adapters.qq import ActionFailed, Adapter, Bot, GroupAtMessageCreateEvent
from nonebot.message import event_preprocessor


async def main(url: str, app: str, secret: str) -> None:
    nonebot.init(
        driver="~aiohttp",
        qq_api_base=url,
        qq_auth_base=f"{url}/app/getAppAccessToken",
        qq_bots=[{"id": app, "token": "", "secret": secret, "intent": {"c2c_group_at_messages": True}}],
    )
    heard: asyncio.Queue[tuple[Bot, GroupAtMessageCreateEvent]] = asyncio.Queue()

    @event_preprocessor
    async def hear(bot: Bot, event: GroupAtMessageCreateEvent) -> None:
        await heard.put((bot, event))

    adapter = Adapter(nonebot.get_driver())
    async with nonebot.get_driver()._lifespan:
        bot, event = await asyncio.wait_for(heard.get(), 25)
        assert (bot.adapter, event.get_plaintext()) == (adapter, "hello")
        await bot.send(event, "answered")
        for text, code in [("twice", 40054005), ("x" * 4001, 40054007)]:
            try:
                await bot.send_to_group(event.group_openid, text, msg_id=event.id, msg_seq=1)
            except ActionFailed as error:
                assert error.code == code


asyncio.run(main(*sys.argv[1:]))
