import random

from refnet.corpus.copies import groups, runs_of


def text(seed, words=100):
    chance = random.Random(seed)
    return " ".join(f"w{chance.randrange(500)}" for _ in range(words))


def grouped(texts):
    return groups([runs_of(each) for each in texts])


def test_edited_copies_and_excerpts_join_their_document():
    words = text(0, 400).split()
    edited = [word.upper() if place % 15 else "other" for place, word in enumerate(words)]
    texts = [" ".join(words), text(1), " ".join(edited), " ".join(words[200:230]), text(2)]
    assert grouped(texts) == [[0, 2, 3], [1], [4]]


def test_shared_instructions_do_not_join_different_documents():
    texts = [f"Session {number}. {text('instructions', 300)} {text(number // 2, 60)}" for number in range(60)]
    assert grouped(texts) == [[number, number + 1] for number in range(0, 60, 2)]


def test_many_copies_of_a_few_documents_join():
    assert grouped([f"Session {number}. {text(number % 3)}" for number in range(60)]) == [
        list(range(first, 60, 3)) for first in range(3)
    ]
