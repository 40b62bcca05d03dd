"""A server on a thread, and a client that writes its XML by hand."""

import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from threading import Thread
from urllib.parse import urlsplit
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from dmxlite.server.listening import Listener
from dmxlite.server.settings import ServerSettings
from dmxlite.server.web import Application

XMLA = "urn:schemas-microsoft-com:xml-analysis"
NIL = "{http://www.w3.org/2001/XMLSchema-instance}nil"
FIELD = "{urn:schemas-microsoft-com:xml-sql}field"
PREDICT = "SELECT Bought FROM Buyers NATURAL PREDICTION JOIN (SELECT 'Ely' AS [Home Town]) AS t"


@contextmanager
def serving(db, **options):
    settings = ServerSettings(port=0, **options)
    listener = Listener(Application(db, settings), settings)
    thread = Thread(target=listener.run)
    thread.start()
    try:
        yield Client(listener.url)
    finally:
        listener.stop()
        thread.join()


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def posting(body):
    """A whole HTTP request, for a bare socket."""
    head = "POST / HTTP/1.1\r\nHost: localhost\r\nContent-Type: text/xml\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode("ascii")


def envelope(body, header=""):
    return (
        '<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/" '
        'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
        'xmlns:xsd="http://www.w3.org/2001/XMLSchema" xmlns:sql="urn:schemas-microsoft-com:xml-sql">'
        f"<s:Header>{header}</s:Header><s:Body>{body}</s:Body></s:Envelope>"
    )


def elements(values):
    return "".join(f"<{name}>{value}</{name}>" for name, value in values.items())


def execution(statement, header="", parameters=None, **properties):
    """`parameters` holds each one's Value element."""
    given = "".join(
        f"<Parameter><Name>{name}</Name>{value}</Parameter>"
        for name, value in (parameters or {}).items()
    )
    return envelope(
        f'<Execute xmlns="{XMLA}"><Command><Statement>{escape(statement)}</Statement></Command>'
        f"<Properties><PropertyList>{elements(properties)}</PropertyList></Properties>"
        f"<Parameters>{given}</Parameters></Execute>",
        header,
    )


def session_header(key, kind="Session"):
    return f'<{kind} xmlns="{XMLA}" s:mustUnderstand="1" SessionId="{key}"/>'


class Answer:
    def __init__(self, response):
        self.status, self.headers, self.body = response.status, response.headers, response.read()

    @property
    def xml(self):
        return ElementTree.fromstring(self.body)

    @property
    def fault(self):
        return self.xml.findtext(".//{*}Fault/faultstring")

    @property
    def root(self):
        assert self.fault is None
        return self.xml.find(".//{*}return/{*}root")

    @property
    def rows(self):
        return [[cell.text for cell in row] for row in self.root.iterfind("{*}row")]

    def column(self, name):
        return [cell.text for cell in self.root.iterfind(f"{{*}}row/{{*}}{name}")]

    @property
    def warnings(self):
        return [each.get("Description") for each in self.root.iterfind("{*}Messages/{*}Warning")]


class Client:
    def __init__(self, url):
        self.url = url
        self.address = urlsplit(url).hostname, urlsplit(url).port

    def post(self, body, headers=None, method="POST", path="/olap/msmdpump.dll"):
        body = body.encode() if isinstance(body, str) else body
        with closing(HTTPConnection(*self.address, timeout=100)) as connection:
            connection.request(method, path, body, {"Content-Type": "text/xml"} | (headers or {}))
            return Answer(connection.getresponse())

    def execute(self, *arguments, **properties):
        return self.post(execution(*arguments, **properties))

    def discover(self, name, header="", properties=None, **restrictions):
        return self.post(
            envelope(
                f'<Discover xmlns="{XMLA}"><RequestType>{name}</RequestType>'
                f"<Restrictions><RestrictionList>{elements(restrictions)}</RestrictionList></Restrictions>"
                f"<Properties><PropertyList>{elements(properties or {})}</PropertyList></Properties></Discover>",
                header,
            )
        )

    def begin(self):
        answer = self.execute("", f'<BeginSession xmlns="{XMLA}" s:mustUnderstand="1"/>')
        assert answer.root.tag == f"{{{XMLA}:empty}}root"
        return answer.xml.find(f"{{*}}Header/{{{XMLA}}}Session").get("SessionId")
