"""How often a page that refreshes asks the cluster again."""

import asyncio

import pytest

from oarlock_cli.errors import NoAnswer
from oarlock_cli.facts.kept_answers import KeptAnswers


class Source:
    def __init__(self, seconds, error=None):
        self.seconds, self.error, self.reads = seconds, error, 0

    async def read(self):
        self.reads += 1
        await asyncio.sleep(self.seconds)
        if self.error:
            raise self.error
        return self.reads


@pytest.mark.looptime
@pytest.mark.parametrize(
    ("took", "lasts", "version", "later", "is_asked_again"),
    [
        pytest.param(0.01, 0, "1", 3, True, id="a quick answer is not kept"),
        pytest.param(1, 0, "1", 9, False, id="a slow one is"),
        pytest.param(1, 0, "1", 11, True, id="for ten times as long as it took"),
        pytest.param(20, 0, "1", 31, True, id="but never for over 30 s"),
        pytest.param(0.01, 15, "1", 14, False, id="the same version lasts"),
        pytest.param(0.01, 15, "2", 3, True, id="another version does not"),
        pytest.param(1, 15, "2", 3, False, id="unless it is slow to get"),
    ],
)
async def test_an_answer_is_kept_by_its_cost(took, lasts, version, later, is_asked_again):
    answers, source = KeptAnswers(), Source(took)
    await answers.get("question", source.read, seconds=lasts, version="1")
    await asyncio.sleep(later)
    answer = await answers.get("question", source.read, seconds=lasts, version=version)
    assert answer.value == (2 if is_asked_again else 1)


@pytest.mark.looptime
async def test_an_error_is_kept_only_by_its_cost():
    answers, source = KeptAnswers(), Source(1, NoAnswer("it is away"))
    for later, reads in ((0, 1), (5, 1), (6, 2)):
        await asyncio.sleep(later)
        with pytest.raises(NoAnswer, match="it is away"):
            await answers.get("question", source.read, seconds=300)
        assert source.reads == reads


@pytest.mark.looptime
async def test_after_a_write_nothing_is_kept_until_that_has_taken_effect():
    answers, source = KeptAnswers(), Source(3)
    await answers.get("question", source.read, seconds=300)
    answers.forget()
    read = [(await answers.get("question", source.read, seconds=300)).value for _ in range(4)]
    assert read == [2, 3, 4, 4]
