"""Reading a report the way a browser would."""

import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import priorreg as pr

AWKWARD = ["<script>alert(1)</script>", "$x_1^$", "_a & `b` 温"]
LINEAR = pr.Network(hidden=())
QUICK = {"draws": 100, "seed": 0, "n_jobs": 1}


def squeezed(text):
    return " ".join(str(text).split())


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.pieces = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.pieces.append((self.lasttag, data))

    def within(self, tag):
        return [data for parent, data in self.pieces if parent == tag and data.strip()]

    @property
    def text(self):
        return squeezed(" ".join(data for parent, data in self.pieces if parent != "style"))

    @property
    def images(self):
        return [attrs for tag, attrs in self.tags if tag == "img"]

    @property
    def lettering(self):
        """Every piece of text in the figures."""
        roots = [ElementTree.fromstring(base64.b64decode(image["src"].split(",")[1])) for image in self.images]
        return {"".join(node.itertext()).strip() for root in roots for node in root.iterfind(".//{*}text")}
