"""The backend for a model's HTTP API, with routedeck's own tools.

pydantic-ai implements the protocols. The loop is ours, because its `Agent` adds request and retry
limits, and retries by itself after a token limit that the engine must see.
"""

import asyncio
from collections.abc import Iterator, Sequence

from msgspec.structs import replace
from pydantic_ai.direct import model_request_stream
from pydantic_ai.messages import (
    BinaryContent,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ModelResponseStreamEvent,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ThinkingPart,
    ThinkingPartDelta,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse

from routedeck.bridges.api import errors, history, images, schemas
from routedeck.bridges.api.endpoint import Endpoint
from routedeck.bridges.api.pricing import Prices
from routedeck.bridges.api.retries import Retries
from routedeck.bridges.api.trimming import Trimmer
from routedeck.bridges.common.schemas import schema_instructions
from routedeck.bridges.tools.instructions import project_instructions
from routedeck.bridges.tools.read_cache import ReadCache
from routedeck.bridges.tools.toolbox import Toolbox
from routedeck.core.base.errors import Problem
from routedeck.core.base.fixes import edit_config
from routedeck.core.base.lazy_import import load_module
from routedeck.core.config.backend_settings import ApiSettings
from routedeck.core.model.backend import (
    Diagnostic,
    Emit,
    Image,
    LimitReached,
    ReplyRestarted,
    Retrying,
    Session,
    SessionHost,
    SessionSpec,
    Steered,
    StopReason,
    StructuredOutput,
    TextDelta,
    ToolReturned,
    Update,
)
from routedeck.core.text.json_in_text import json_in
from routedeck.core.text.terminal_safe import encodable


class ApiBackend:
    def __init__(self, settings: ApiSettings) -> None:
        self._settings = settings

    async def open(self, spec: SessionSpec, host: SessionHost) -> Session:
        if not spec.model:
            raise Problem(
                "MODEL_NOT_FOUND",
                "An api backend has no default model.",
                edit_config("Set `model` for this route in config.toml."),
            )
        # An SDK takes seconds to import, and certificates and prices are read from disk.
        return await asyncio.to_thread(self._open, spec, host)

    def is_observed(self, spec: SessionSpec) -> bool:
        return True

    def _open(self, spec: SessionSpec, host: SessionHost) -> "ApiSession":
        endpoint = Endpoint(self._settings, spec.env)
        protocol = load_module(f"{__package__}.{self._settings.protocol}_model")
        model: Model = protocol.connect(endpoint, spec)
        trimmer = Trimmer(self._settings.context_tokens or model.context_window)
        return ApiSession(model, endpoint, trimmer, spec, host)


class ApiSession:
    id = None

    def __init__(
        self,
        model: Model,
        endpoint: Endpoint,
        trimmer: Trimmer,
        spec: SessionSpec,
        host: SessionHost,
    ) -> None:
        self.alive = True
        self._model = model
        self._endpoint, self._host = endpoint, host
        self._trimmer = trimmer
        self._prices = Prices(endpoint.url, model.model_name)
        self._read_cache = ReadCache()
        self._tools = Toolbox(spec, host, self._read_cache)
        self._images = spec.images
        self._steer: str | None = None
        self._backoff, self._has_standby = spec.backoff, spec.has_standby
        self._wants_json = spec.schema is not None
        self._constraint = schemas.constraint(spec, model, tools=bool(self._tools.definitions))
        parts = [spec.persona, self._tools.instructions, project_instructions(spec)]
        instructions = "\n\n".join(filter(None, [*parts, schema_instructions(spec)]))
        self._instructions = encodable(instructions) or None
        self._history: list[ModelMessage] = []
        earlier = spec.resume.history if spec.resume else ()
        for turn, exchange in enumerate(earlier):
            asked = self._user_message(exchange.prompt, images.kept(host.folder, turn))
            self._history += [asked, *history.replayed(exchange.tool_uses)]
            self._history.append(history.assistant_message(exchange.answer))
        if spec.images:
            images.keep(host.folder, len(earlier), spec.images)

    async def turn(self, prompt: str, emit: Emit) -> StopReason:
        # Until the turn completes, the history may contain a call without its result.
        self.alive = False
        self._history.append(self._user_message(prompt, self._images))
        self._images = ()
        self._steer = None
        self._read_cache.begin_turn()
        response = await self._respond(emit)
        while response.tool_calls and response.finish_reason != "length":
            results = [await self._run_tool(call, emit) for call in response.tool_calls]
            self._history += [response, ModelRequest(results, instructions=self._instructions)]
            if steer := self._steer:
                self._steer = None
                self._history.append(self._user_message(steer))
                emit(Steered())
            response = await self._respond(emit)
        self._history.append(history.final_message(response))
        self.alive = True
        if response.finish_reason == "length":
            return "token-limit"
        if self._wants_json and (value := json_in(response.text or "")) is not None:
            emit(StructuredOutput(value))
        return "completed"

    async def steer(self, text: str) -> bool:
        self._steer = text
        return True

    async def close(self) -> None:
        self.alive = False
        await self._endpoint.http.aclose()

    def _user_message(self, prompt: str, pictures: Sequence[Image] = ()) -> ModelRequest:
        text = encodable(prompt)
        shown = [BinaryContent(image.data, media_type=image.media_type) for image in pictures]
        part = UserPromptPart([*shown, text] if shown else text)
        return ModelRequest([part], instructions=self._instructions)

    async def _run_tool(self, call: ToolCallPart, emit: Emit) -> ToolReturnPart:
        def on_update(update: Update) -> None:
            emit(update)
            # Not the abridged result: a secret is recognised by the lines around it.
            if isinstance(update, ToolReturned):
                emit(replace(use, result=update.output, failed=update.failed))

        emit(use := history.tool_use(call))
        return await self._tools.run(call, on_update, superseded=bool(self._steer))

    def _report_trim(self, done: str | None, emit: Emit) -> bool:
        if done:
            self._read_cache.clear()
            emit(Diagnostic(done))
        return bool(done)

    async def _respond(self, emit: Emit) -> ModelResponse:
        """Makes one model request, and repeats it while it fails for a passing reason."""
        parameters = ModelRequestParameters(function_tools=self._tools.definitions)
        retries = Retries(self._backoff)
        self._report_trim(self._trimmer.before_request(self._history), emit)
        while True:
            await self._host.quota.wait()
            stream = None
            try:
                async with model_request_stream(
                    self._model,
                    self._history,
                    model_settings=self._constraint,
                    model_request_parameters=parameters,
                ) as stream:
                    response = await self._listen(stream, emit)
                errors.check_finish(response, self._endpoint)
            except errors.REQUEST_ERRORS as error:
                await self._recover(error, stream.get() if stream else None, retries, emit)
            else:
                self._has_standby = False
                self._trimmer.answered(self._history, response.usage.input_tokens)
                return response

    async def _recover(
        self, error: Exception, partial: ModelResponse | None, retries: Retries, emit: Emit
    ) -> None:
        """Returns when a failed request should be sent again, or raises its problem."""
        problem = errors.explain(error, self._endpoint, self._model.model_name, bool(partial))
        if errors.is_overflow(error) and not (partial and partial.text):
            if self._report_trim(self._trimmer.after_overflow(self._history), emit):
                return
        elif self._constraint and errors.is_rejection(error):
            self._constraint = None
            emit(Diagnostic(f"{problem.message} Trying with the schema as an instruction only."))
            return
        if isinstance(problem, LimitReached):
            if partial and partial.text:
                emit(ReplyRestarted())
            self._host.quota.met(problem)
            return
        fails_over = self._has_standby and problem.reason == "ENDPOINT_UNREACHABLE"
        if not errors.is_passing(error) or (fails_over and retries.count):
            raise problem from error
        had_content = bool(partial and (partial.text or partial.thinking or partial.tool_calls))
        pause = retries.next_pause(getattr(error, "retry_after", None), had_content=had_content)
        if pause is None:
            raise problem from error
        if partial and partial.text:
            emit(ReplyRestarted())
        emit(Retrying(f"{problem.message} Retry {retries.count} follows in {pause:.1f} s."))
        await asyncio.sleep(pause)

    async def _listen(self, stream: StreamedResponse, emit: Emit) -> ModelResponse:
        try:
            async for event in stream:
                for delta in _text_deltas(event):
                    emit(delta)
        finally:
            response = stream.get()
            emit(self._prices.spent(response))
        return _sendable(response)


def _text_deltas(event: ModelResponseStreamEvent) -> Iterator[TextDelta]:
    match event:
        case PartStartEvent(part=TextPart(content=str(text))) if text:
            yield TextDelta(text)
        case PartDeltaEvent(delta=TextPartDelta(content_delta=str(text))) if text:
            yield TextDelta(text)
        case PartStartEvent(part=ThinkingPart(content=str(thought))) if thought:
            yield TextDelta(thought, thought=True)
        case PartDeltaEvent(delta=ThinkingPartDelta(content_delta=str(thought))) if thought:
            yield TextDelta(thought, thought=True)


def _sendable(response: ModelResponse) -> ModelResponse:
    """Replaces lone surrogates in a reply, which the next request could not encode."""
    for part in response.parts:
        for field, value in vars(part).items():
            if isinstance(value, str):
                setattr(part, field, encodable(value))
    return response
