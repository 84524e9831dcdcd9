import pytest

from mizuoto.core.text import chinese


@pytest.mark.parametrize(
    ("language", "text", "spoken"),
    [
        ("de", "Die Brücke ist 4718 Meter lang.", "Die Brücke ist viertausendsiebenhundertachtzehn Meter lang."),
        ("de", "Das kostet nur 4,99 €.", "Das kostet nur vier Euro neunundneunzig."),
        ("fr", "Il y a 80 chats dans la rue.", "Il y a quatre-vingts chats dans la rue."),
        ("es", "Los precios son un 3,5% más altos.", "Los precios son un tres coma cinco por ciento más altos."),
        ("ru", "У меня 25 книг.", "У меня двадцать пять книг."),
        ("ja", "りんごは300円です。", "りんごは三百円です。"),
        ("pl", "Zamknij okno przed burzą!", "Zamknij okno przed burzą!"),
        ("de", "Er kam am 3. Mai mit der Bahn.", "Er kam am 3. Mai mit der Bahn."),
    ],
)
def test_numbers_are_read_in_the_language_named_or_found(say, language, text, spoken):
    assert say(text, language=language) == spoken
    assert say(text) == spoken


@pytest.mark.parametrize("language", ["de", "deu", "de-AT", "DE_de"])
def test_any_form_of_a_code_is_understood(say, language):
    assert say("12", language=language) == "zwölf"


def test_a_language_without_rules_keeps_its_digits(say):
    assert say("Wiki 12", language="mi") == "Wiki 12"


def test_a_sentence_without_clues_follows_the_one_before(pieces):
    assert pieces("Wie viele sind es denn? 12.")[1] == "zwölf."


@pytest.fixture(params=["wetext", "own rules"])
def either_reader(request, monkeypatch):
    if request.param == "wetext":
        pytest.importorskip("wetext")
    else:
        monkeypatch.setattr(chinese, "_wetext", lambda: None)


@pytest.mark.usefixtures("either_reader")
@pytest.mark.parametrize(
    ("text", "spoken"),
    [
        ("我们在14号站台见。", "我们在十四号站台见。"),
        ("他生于1987年。", "他生于一九八七年。"),
        ("增长了12.5%。", "增长了百分之十二点五。"),
        ("我有2个苹果。", "我有两个苹果。"),
        ("打ZHE2出售3件。", "打ZHE2出售三件。"),
    ],
)
def test_digits_in_chinese_are_read_in_chinese(say, text, spoken):
    assert say(text, keep=(r"[A-Z]+[1-5]",)) == spoken


def test_each_script_in_a_sentence_keeps_its_own_numbers(say):
    assert say("The sign said 14号站台 and we had 3 bags.") == "The sign said 十四号站台 and we had three bags."


@pytest.mark.parametrize(
    "text", ["Pour 2 more.", "Add 2 tbsp pico de gallo.", "Die Hard 2", "2 café lattes", "Ben met 2."]
)
def test_a_foreign_looking_word_does_not_make_english_foreign(say, text):
    assert "two" in say(text)
