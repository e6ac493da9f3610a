"""What each signal is worth. A passage's relevance is the weighted sum of its signals."""

WEIGHTS = {
    "words": 3.0,
    "nearby_words": 5.0,
    "answer": 2.0,
    "session_words": 2.0,
    "author": 2.0,
    "own_words": 1.0,
    "period": 4.0,
    "time_words": 1.0,
    "meaning": 6.0,
    "first_person": 0.4,
    "question": -1.0,
    "stance": 0.3,
    "length": -0.5,
}
