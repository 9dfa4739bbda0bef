"""Reads recorded exchanges as JSON, and prints what is wrong with each ("" for nothing).

validate.py openapi FILE, or validate.py wsdl URL
"""

import json
import sys


def openapi_checker(path):
    from openapi_core import OpenAPI
    from openapi_core.testing import MockRequest, MockResponse

    api = OpenAPI.from_file_path(path)  # This validates the document too.

    def check(exchange):
        request = MockRequest(
            "http://gateway", exchange["Method"], exchange["Path"],
            data=exchange["Request"].encode() or None, headers=exchange["RequestHeader"],
        )
        api.validate_request(request)
        api.validate_response(
            request, MockResponse(exchange["Response"].encode(), exchange["Status"], headers=exchange["ResponseHeader"])
        )

    return check


def wsdl_checker(url):
    import zeep
    from lxml import etree

    transport = zeep.Transport()
    transport.session.trust_env = False
    schema = etree.XMLSchema(etree.fromstring(etree.tostring(etree.fromstring(transport.load(url)).find("{*}types/{*}schema"))))

    def check(exchange):
        for message in exchange["Request"], exchange["Response"]:
            (content,) = etree.fromstring(message.encode()).find("{*}Body")
            schema.assertValid(content)

    return check


def problem(check, exchange):
    try:
        check(exchange)
    except Exception as error:
        return f"{error!r} {error.__cause__}"
    return ""


checker = {"openapi": openapi_checker, "wsdl": wsdl_checker}[sys.argv[1]](sys.argv[2])
json.dump([problem(checker, exchange) for exchange in json.load(sys.stdin)], sys.stdout)
