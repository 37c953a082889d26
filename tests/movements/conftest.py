import html
import re

import pytest
from django.utils.html import strip_tags


@pytest.fixture
def visit(client, user):
    """`visit(url)` is the page as an operator gets it, with its words in `.words`. With `post`, it presses a button."""

    def open_page(url, *, role="operator", post=None, **query):
        client.force_login(user(role))
        page = client.get(url, query or None, follow=True) if post is None else client.post(url, post, follow=True)
        page.words = re.sub(r"\s+", " ", html.unescape(strip_tags(page.content.decode().replace("</t", " </t"))))
        return page

    return open_page
