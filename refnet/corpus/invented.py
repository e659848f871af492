"""A generated corpus for the demo: invented towns, and conversations about them. None of it is real."""

import json
import random
from typing import Any, Dict, List, Mapping, NamedTuple, Sequence

_SYLLABLES = "bar bel cor dun el fen gar hol is kel lin mar nor or pel quin ros sel tor ul ver wen yar zan".split()
_WORDS = {
    "adjective": "salted smoked golden bitter woven painted tiny black sweet heavy".split(),
    "goods": "cheese pears lace bells honey boots clocks candles rope kites".split(),
    "month": "January March April May June July August October November December".split(),
    "weather": "foggy windy mild dry stormy humid cold bright".split(),
    "building": "lighthouse library bridge windmill tower theatre fortress aqueduct".split(),
    "vehicle": "ferry train tram coach barge".split(),
    "trade": "sailor weaver monk miner baker shepherd".split(),
}


class Topic(NamedTuple):
    sentences: Sequence[str]  # each with its span between bars
    questions: Sequence[str]
    answer: str


_TOPICS = (
    Topic(
        (
            "The town was founded |in {year} by a {trade} named {name}|.",
            "Settlers first came |in {year} with {name} the {trade}|.",
        ),
        ("When was it founded?", "How old is the town?", "Tell me about its history."),
        "It all began {span}.",
    ),
    Topic(
        ("It is known for |its {adjective} {goods}|.", "Traders come for |the {adjective} {goods} of {name} Street|."),
        ("What is it known for?", "What should I buy there?", "What do they make?"),
        "People go there for {span}.",
    ),
    Topic(
        ("The town lies |on the river {name}|.", "You will find it |at the foot of Mount {name}|."),
        ("Where is it?", "Where does the town lie?", "Where can I find it on a map?"),
        "Look for it {span}.",
    ),
    Topic(
        ("Today it has |about {number} inhabitants|.", "It is home to |some {number} families|."),
        ("How many people live there?", "How big is it?", "What is the population?"),
        "I read that it has {span}.",
    ),
    Topic(
        ("A fair is held |every {month} in {name} Square|.", "Its festival falls |on the last day of {month}|."),
        ("When is the festival?", "Is there a fair?", "When do they celebrate?"),
        "They celebrate {span}.",
    ),
    Topic(
        ("The weather is |{weather} for most of the year|.", "Summers are |{weather} until {month}|."),
        ("What is the weather like?", "How is the climate?", "Do I need a coat?"),
        "Expect it to be {span}.",
    ),
    Topic(
        ("Visitors admire |the old {building} of {name}|.", "Its finest sight is |a {building} built in {year}|."),
        ("What should I see?", "Are there any sights?", "What is worth a visit?"),
        "Do not miss {span}!",
    ),
    Topic(
        ("It is reached |by {vehicle} from {name}|.", "Most travellers arrive |on the night {vehicle}|."),
        ("How do I get there?", "How can I travel to it?", "What is the best way to go?"),
        "You can go {span}.",
    ),
)
_FACTS_PER_TOWN, _TURNS_PER_TOWN = 6, 3


def _name(rng: random.Random) -> str:
    return "".join(rng.sample(_SYLLABLES, 3)).capitalize()


def conversation(rng: random.Random, label: str) -> List[Dict[str, Any]]:
    """One new town, and a few turns about it in the raw format."""
    facts = []
    for topic in rng.sample(_TOPICS, _FACTS_PER_TOWN):
        words = {kind: rng.choice(choices) for kind, choices in _WORDS.items()}
        sentence = rng.choice(topic.sentences)
        facts.append(
            (
                topic,
                sentence.format(
                    name=_name(rng), year=rng.randrange(1100, 1900), number=rng.randrange(200, 9000), **words
                ),
            )
        )
    background = " ".join([f"{_name(rng)} is an invented town.", *(sentence.replace("|", "") for _, sentence in facts)])

    turns: List[Dict[str, Any]] = []
    history: List[str] = []
    for number, (topic, sentence) in enumerate(rng.sample(facts, _TURNS_PER_TOWN), 1):
        span = sentence.split("|")[1]
        response = topic.answer.format(span=span)
        history.append(rng.choice(topic.questions))
        turn = {"background": background, "context": list(history), "response": response, "span": span}
        turns.append({"example_id": f"generated-{label}-{number}", **turn})
        history.append(response)
    return turns


def corpus(towns: Mapping[str, int]) -> Dict[str, List[Dict[str, Any]]]:
    """The turns of each split, given its number of towns."""
    turns = {}
    for split, count in towns.items():
        rng = random.Random(split)
        turns[split] = [turn for town in range(1, count + 1) for turn in conversation(rng, f"{split}-{town}")]
    return turns


def as_lines(turns: Sequence[Mapping[str, Any]]) -> str:
    """The text of a JSON Lines file."""
    return "".join(json.dumps(turn) + "\n" for turn in turns)
