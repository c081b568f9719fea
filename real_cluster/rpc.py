"""gRPC over a kubelet's sockets. One thread serves the plugins of all machines."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from grpclib.client import Channel, UnaryUnaryMethod
from grpclib.const import Cardinality, Handler
from grpclib.encoding.base import CodecBase
from grpclib.server import Server, Stream
from pure_protobuf.message import BaseMessage

T = TypeVar("T")
Request = TypeVar("Request", bound=BaseMessage)


@dataclass
class Empty(BaseMessage):
    """An empty message. It also stands for any message whose fields are not used."""


class _Codec(CodecBase):
    __content_subtype__ = "proto"

    def encode(self, message: BaseMessage, _: Any) -> bytes:
        return bytes(message)

    def decode(self, data: bytes, message_type: type[BaseMessage]) -> BaseMessage:
        return message_type.loads(data)


@dataclass
class _Service:
    methods: Mapping[str, Handler]

    def __mapping__(self) -> Mapping[str, Handler]:
        return self.methods


def unary(answer: Callable[[Request], BaseMessage], request_type: type[Request]) -> Handler:
    """A handler for a unary call. `answer` runs in a thread, and so may block."""

    async def handle(stream: Stream[Any, Any]) -> None:
        request: Any = await stream.recv_message()
        await stream.send_message(await asyncio.to_thread(answer, request))

    return Handler(handle, Cardinality.UNARY_UNARY, request_type, BaseMessage)


def constant(answer: BaseMessage) -> Handler:
    return unary(lambda _: answer, Empty)


def watched(only_answer: BaseMessage) -> Handler:
    """A handler for a stream that sends one answer and then stays open."""

    async def handle(stream: Stream[Any, Any]) -> None:
        await stream.recv_message()
        await stream.send_message(only_answer)
        await asyncio.Event().wait()

    return Handler(handle, Cardinality.UNARY_STREAM, Empty, BaseMessage)


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _awaited(work: Coroutine[Any, Any, T]) -> T:
    return asyncio.run_coroutine_threadsafe(work, _loop()).result()


def serve(socket: Path, methods: Mapping[str, Handler]) -> Callable[[], None]:
    """Serve the methods on the socket. Returns a function that stops the server."""

    async def start() -> Server:
        server = Server([_Service(methods)], codec=_Codec())
        await server.start(path=str(socket))
        return server

    def stop() -> None:
        _loop().call_soon_threadsafe(server.close)

    server = _awaited(start())
    return stop


def call(socket: Path, method: str, request: BaseMessage) -> None:
    async def send() -> None:
        async with Channel(path=str(socket), codec=_Codec()) as channel:
            await UnaryUnaryMethod(channel, method, type(request), Empty)(request, timeout=30)

    _awaited(send())
