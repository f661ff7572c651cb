"""Asking a servicer for every page."""

from oarlock.v1 import observer_pb2 as pb


async def pages(call, request, field="records"):
    found = []
    while True:
        response = await call(request, None)
        found.append(list(getattr(response, field)))
        if not response.next_page_token:
            return found
        request.page_token = response.next_page_token


async def numbers(api, **where):
    found = await pages(api.Query, pb.QueryRequest(page_size=2, **where))
    return [record.seq for page in found for record in page]
