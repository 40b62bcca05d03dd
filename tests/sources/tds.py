"""A mock of SQL Server on loopback: enough of TDS 7.4 for Microsoft's drivers to log in and ask.

It runs no SQL. A test gives it the tokens with which to answer each text, built by the functions
here. The layouts are those of Microsoft's [MS-TDS].
"""

import re
import socket
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime, timedelta
from io import BytesIO
from socketserver import StreamRequestHandler, ThreadingTCPServer
from struct import pack, unpack
from threading import Thread

PASSWORD = "hunter2"
SILENCE = object()  # An answer that does not come until the client cancels.
_BATCH, _RPC, _REPLY, _ATTENTION, _TRANSACTION, _LOGIN, _PRELOGIN = 1, 3, 4, 6, 14, 16, 18
_MORE, _FAILED, _COUNTED, _CANCELLED = 0x01, 0x02, 0x10, 0x20
_DONE, _DONE_PROCEDURE, _DONE_IN_PROCEDURE = 0xFD, 0xFE, 0xFF
_EXECUTE_SQL, _PREPARE, _EXECUTE, _PREPARE_AND_EXECUTE = 10, 11, 12, 13
_COLLATION = bytes.fromhex("0904d00034")  # SQL_Latin1_General_CP1_CI_AS
_PACKET_BYTES = 4096


def _wide(text):
    return text.encode("utf-16-le")


def _counted(text, length_format="B"):
    return pack(f"<{length_format}", len(_wide(text)) // 2) + _wide(text)


def _sized(data, length_format="B"):
    return pack(f"<{length_format}", len(data)) + data


def _token(kind, data):
    return bytes([kind]) + _sized(data, "H")


def _days(day):
    return (day.toordinal() - 1).to_bytes(3, "little")


def _ticks(time):
    seconds = time.hour * 3600 + time.minute * 60 + time.second
    return (seconds * 10**7 + time.microsecond * 10).to_bytes(5, "little")


def _zoned(moment):
    utc, minutes = moment.astimezone(UTC), moment.utcoffset() // timedelta(minutes=1)
    return _ticks(utc) + _days(utc) + pack("<h", minutes)


def _digits(number, scale):
    return bytes([number >= 0]) + abs(int(number.scaleb(scale))).to_bytes(16, "little")


def _variant(value):
    if isinstance(value, str):
        return b"\xe7\x07" + _COLLATION + pack("<H", 8000) + _wide(value)
    return b"\x38\x00" + pack("<i", value)


# Each type's TYPE_INFO, the format of a value's length, and how a value is written.
_TYPES = {
    "int": (b"\x26\x04", "B", lambda value: pack("<i", value)),
    "bigint": (b"\x26\x08", "B", lambda value: pack("<q", value)),
    "bit": (b"\x68\x01", "B", lambda value: bytes([value])),
    "float": (b"\x6d\x08", "B", lambda value: pack("<d", value)),
    "money": (b"\x6e\x08", "B", lambda value: pack("<iI", *divmod(int(value * 10**4), 2**32))),
    "decimal(30,0)": (b"\x6a\x11\x1e\x00", "B", lambda value: _digits(value, 0)),
    "decimal(30,2)": (b"\x6a\x11\x1e\x02", "B", lambda value: _digits(value, 2)),
    "date": (b"\x28", "B", _days),
    "time": (b"\x29\x07", "B", _ticks),
    "datetime2": (b"\x2a\x07", "B", lambda value: _ticks(value) + _days(value)),
    "datetimeoffset": (b"\x2b\x07", "B", _zoned),
    "uniqueidentifier": (b"\x24\x10", "B", lambda value: value.bytes_le),
    "varbinary": (b"\xa5\x64\x00", "H", bytes),
    "varchar": (b"\xa7\x64\x00" + _COLLATION, "H", lambda value: value.encode("cp1252")),
    "nvarchar": (b"\xe7\x90\x01" + _COLLATION, "H", _wide),
    "nvarchar(max)": (b"\xe7\xff\xff" + _COLLATION, "Q", _wide),
    "sql_variant": (b"\x62" + pack("<I", 8016), "I", _variant),
}


def _cell(value, length_format, write):
    if value is None:
        return {"H": b"\xff" * 2, "Q": b"\xff" * 8}.get(length_format) or _sized(b"", length_format)
    data = write(value)
    if length_format == "Q":  # Its whole length, one chunk, and an empty one.
        return pack("<Q", len(data)) + _sized(data, "I") + _sized(b"", "I") * bool(data)
    return _sized(data, length_format)


def done(count=None, status=0, command=0, kind=_DONE):
    """The end of a statement. With a count, that of one that ran without NOCOUNT."""
    return pack("<BHHQ", kind, status | _MORE | _COUNTED * (count is not None), command, count or 0)


def unfinished_rows(columns, *records):
    """`columns` is such as "id int; town nvarchar"."""
    declared = [column.strip().rpartition(" ") for column in columns.split(";")]
    tokens = b"\x81" + pack("<H", len(declared))
    for name, _, kind in declared:
        tokens += pack("<IH", 0, 1) + _TYPES[kind][0] + _counted(name)
    for record in records:
        tokens += b"\xd1"
        for (_, _, kind), value in zip(declared, record, strict=True):
            tokens += _cell(value, *_TYPES[kind][1:])
    return tokens


def rows(columns, *records):
    return unfinished_rows(columns, *records) + done(len(records), command=0xC1)


def _message(kind, number, severity, text):
    source = _counted("mock") + _counted("") + pack("<I", 1)
    return _token(kind, pack("<IBB", number, 1, severity) + _counted(text, "H") + source)


def printed(text):
    return _message(0xAB, 0, 0, text) + done()


def error(number, text, severity=16):
    return _message(0xAA, number, severity, text) + done(status=_FAILED)


def database_changed(name):
    change = _token(0xE3, b"\x01" + _counted(name) + _counted("master"))
    return change + _message(0xAB, 5701, 0, f"Changed database context to '{name}'.") + done()


def in_procedure(*statements):
    """What EXEC gives for a procedure with these statements."""
    inner = (tokens[:-13] + bytes([_DONE_IN_PROCEDURE]) + tokens[-12:] for tokens in statements)
    return b"".join(inner) + b"\x79" + pack("<i", 0) + done(kind=_DONE_PROCEDURE)


def _last(tokens):
    """The same tokens, with the final DONE saying that no more follow."""
    return tokens[:-12] + bytes([tokens[-12] & ~_MORE]) + tokens[-11:]


def _read(stream, layout):
    return unpack(f"<{layout}", stream.read(len(pack(f"<{layout}", 0))))[0]


def _read_parameter(stream):
    stream.read(2 * _read(stream, "B") + 1)  # Its name and flags.
    kind = _read(stream, "B")
    if kind in (0xE7, 0xA7, 0xA5, 0x63):
        is_chunked = _read(stream, "I" if kind == 0x63 else "H") == 0xFFFF
        stream.read(0 if kind == 0xA5 else len(_COLLATION))
        length = _read(stream, "q" if is_chunked else "i" if kind == 0x63 else "h")
        if length == -1:
            return None
        chunks = iter(lambda: stream.read(_read(stream, "I")), b"")
        data = b"".join(chunks) if is_chunked else stream.read(length)
        return data.decode("cp1252" if kind in (0xA7, 0xA5) else "utf-16-le")
    size = None if kind == 0x28 else _read(stream, "B")  # For a time, the digits of its seconds.
    if not (data := stream.read(_read(stream, "B"))):
        return None
    if kind == 0x2A:
        day = date.fromordinal(int.from_bytes(data[-3:], "little") + 1)
        microseconds = int.from_bytes(data[:-3], "little") * 10**6 // 10**size
        return datetime(day.year, day.month, day.day) + timedelta(microseconds=microseconds)
    return unpack("<d", data)[0] if kind == 0x6D else int.from_bytes(data, "little", signed=True)


class MockServer(ThreadingTCPServer):
    """`asked` has each text with its parameters, and each COMMIT and ROLLBACK."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Conversation)
        self.asked = []
        self._answers = []
        version = "Microsoft SQL Server 2022 (RTM) - 16.0.1000.6 (X64)"
        self.answer("(?i)@@version", rows("v nvarchar", [version]))
        self.answer("ProductVersion", rows("v nvarchar", ["16.0.1000.6"]))
        self.answer(r"schema_name\(\)", rows("v nvarchar", ["dbo"]))
        self.answer("sys.system_views", rows("name nvarchar", ["dm_exec_sessions"]))
        self.answer("transaction_isolation_level", rows("v nvarchar", ["READ COMMITTED"]))
        self.answer("test max support|fn_listextendedproperty", rows("v nvarchar", ["1"]))

    def answer(self, pattern, tokens):
        """`tokens` may be a function of the parameters. The latest answer that fits is given."""
        self._answers.insert(0, (pattern, tokens))

    def answer_to(self, text, values=()):
        self.asked.append((text, *values))
        found = (tokens for pattern, tokens in self._answers if re.search(pattern, text))
        tokens = next(found, done())
        return tokens(*values) if callable(tokens) else tokens


class _Conversation(StreamRequestHandler):
    def handle(self):
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._prepared = [None]
        replies = {
            _PRELOGIN: self._prelogin,
            _LOGIN: self._login,
            _BATCH: self._batch,
            _RPC: self._calls,
            _TRANSACTION: self._transaction,
            _ATTENTION: self._attention,
        }
        with suppress(ConnectionError):
            while received := self._received():
                kind, data = received
                if kind in (_BATCH, _RPC, _TRANSACTION):
                    data = data[int.from_bytes(data[:4], "little") :]  # Past its headers.
                if (reply := replies[kind](data)) is not SILENCE:
                    self._send(reply if kind == _PRELOGIN else _last(reply))

    def _received(self):
        data = b""
        while header := self.rfile.read(8):
            kind, status, length = unpack(">BBH4x", header)
            data += self.rfile.read(length - 8)
            if status & 1:
                return kind, data
        return None

    def _send(self, data):
        for start in range(0, len(data), _PACKET_BYTES - 8):
            part = data[start : start + _PACKET_BYTES - 8]
            is_last = start + len(part) == len(data)
            self.wfile.write(pack(">BBHHBx", _REPLY, is_last, len(part) + 8, 51, 1) + part)

    def _prelogin(self, _):
        """Its version, no encryption, the right instance, no thread and no MARS."""
        options = [bytes([16, 0, 3, 232, 0, 0]), b"\x02", b"\x00", b"", b"\x00"]
        table, offset = b"", 5 * len(options) + 1
        for number, option in enumerate(options):
            table += pack(">BHH", number, offset, len(option))
            offset += len(option)
        return table + b"\xff" + b"".join(options)

    def _login(self, data):
        offset, length = unpack("<HH", data[44:48])
        masked = (byte ^ 0xA5 for byte in data[offset : offset + 2 * length])
        if bytes((byte << 4 | byte >> 4) & 0xFF for byte in masked) != _wide(PASSWORD):
            return error(18456, "Login failed for user 'ann'.", severity=14)
        accepted = b"\x01\x74\0\0\x04" + _counted("Microsoft SQL Server") + bytes([16, 0, 3, 232])
        return (
            _token(0xE3, b"\x01" + _counted("shop") + _counted("master"))
            + _token(0xE3, b"\x07" + _sized(_COLLATION) + b"\0")
            + _token(0xAD, accepted)
            + _token(0xE3, b"\x04" + _counted(str(_PACKET_BYTES)) * 2)
            + done()
        )

    def _batch(self, data):
        return self.server.answer_to(data.decode("utf-16-le"))

    def _attention(self, _):
        self.server.asked.append(("ATTENTION",))
        return done(status=_CANCELLED)

    def _transaction(self, data):
        descriptor = _sized(pack("<Q", 1))
        begun = _token(0xE3, b"\x08" + descriptor + b"\0")
        if data[0] == 5:
            return begun + done()
        self.server.asked.append(("COMMIT" if data[0] == 7 else "ROLLBACK",))
        ended = _token(0xE3, bytes([data[0] + 2, 0]) + descriptor)
        return ended + begun * (data[3 + 2 * data[2]] & 1) + done()

    def _calls(self, data):
        """One request may hold several, as for the rows of `executemany`."""
        stream, reply = BytesIO(data), b""
        while stream.tell() < len(data):
            length = _read(stream, "h")
            name = _read(stream, "H") if length < 0 else stream.read(2 * length).decode("utf-16-le")
            stream.read(2)
            values = []
            while data[stream.tell() : stream.tell() + 1] not in (b"", b"\xff"):
                values.append(_read_parameter(stream))
            stream.read(1)
            if (answer := self._call(name, values)) is SILENCE:
                return SILENCE
            reply += answer
        return reply

    def _call(self, name, values):
        answer, handle = done(), b""
        if name in (_PREPARE, _PREPARE_AND_EXECUTE):
            number = pack("<i", len(self._prepared))
            handle = b"\xac\0\0\0\x01" + pack("<IH", 0, 1) + _TYPES["int"][0] + _sized(number)
            self._prepared.append(values[2])
        if name == _PREPARE_AND_EXECUTE:
            answer = self.server.answer_to(values[2], values[3:])
        elif name == _EXECUTE:
            answer = self.server.answer_to(self._prepared[values[0]], values[1:])
        elif name == _EXECUTE_SQL:
            answer = self.server.answer_to(values[0], values[2:])
        elif isinstance(name, str):
            answer = error(2812, f"Could not find stored procedure '{name}'.")
        if answer is SILENCE:
            return answer
        tokens = in_procedure(answer)
        return tokens[:-13] + handle + tokens[-13:]


@contextmanager
def running_mock():
    with MockServer() as server:
        thread = Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
