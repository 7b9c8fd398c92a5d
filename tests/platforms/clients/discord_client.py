"""Drives the Discord mock with discord.py: it logs in, resumes, and waits out a rate limit."""

import asyncio
import sys

import discord
from discord.gateway import DiscordWebSocket
from discord.http import Route
from yarl import URL


async def main(url: str, socket_url: str, token: str) -> None:
    Route.BASE = url
    DiscordWebSocket.DEFAULT_GATEWAY = URL(socket_url)
    async with discord.Client(intents=discord.Intents(guilds=True, dm_messages=True)) as client:
        await client.login(token)
        heard = asyncio.gather(client.wait_for("message"), client.wait_for("resumed"))
        connection = asyncio.create_task(client.connect())
        message, _ = await asyncio.wait_for(heard, 25)
        assert (message.content, message.author.id, message.guild) == ("hello", 1001, None)

        await message.channel.typing()
        await message.add_reaction("👍")
        sent = await (await message.author.create_dm()).send("sent")
        assert sent.author == client.user
        await sent.edit(content="edited")
        try:
            await message.channel.send("x" * 2001)
        except discord.HTTPException as error:
            assert error.code == 50035
    await connection


asyncio.run(main(*sys.argv[1:]))
