"""A question shares no term with turns that it has only grammar in common with, in every language offered."""

import pytest
import Stemmer

from adk_memory_ext.language.terms import analyzer_for

# Turns, and then questions. The last question alone is about one of the turns.
TALK = {
    "arabic": """
        أنا أسكن في بيت مع أختي. لدي قطة وهي مريضة. كان هذا هو الفيلم الذي أريد أن أراه. لا يمكنني السباحة
        |ما هو لون سيارتي؟ هل لدي موعد مع الطبيب؟ أين كان المفتاح الذي اشتريته؟ كيف يمكنني أن أطبخ الأرز؟ هل
        القطة بخير؟""",
    "armenian": """
        Ես ունեմ մի կատու. Իմ քույրը բժիշկ է. Չգիտեմ ինչ կա այնտեղ. Մենք այս տանն ենք
        |Որտեղ է իմ մեքենան? Ես ինչ դեղ ունեմ? Երբ ենք մենք մեկնում? Ով է իմ քույրը?""",
    "basque": """
        Nik katu bat dut. Nire arreba medikua da. Ez dakit non dagoen. Etxean nago eta pozik naiz
        |Non dago nire autoa? Zer botika hartzen dut nik? Noiz da bilera bat? Nor da nire arreba?""",
    "catalan": """
        Tinc un gat que és negre. La meva germana viu a Girona. El meu cap no sap on vaig anar
        |On és el meu cotxe? Quina és la meva talla? Què tinc a la nevera? Què vaig comprar? On viu la meva
        germana?""",
    "czech": """
        Mám kočku, která je černá. Moje sestra bydlí v Brně. Můj šéf neví, kde jsem byl. Líbí se mi to
        |Kde je moje auto? Jaký mám lék? Co jsem si koupil? Jak se jmenuje můj zubař? Kde bydlí moje sestra?""",
    "danish": """
        Jeg har en kat, som er sort. Min søster bor i Aarhus. Mit hold ved ikke, hvor jeg var
        |Hvor er min bil? Hvad har jeg købt? Hvilken medicin skal jeg have? Hvad er mit nummer? Hvor bor min
        søster?""",
    "dutch": """
        Ik heb een kat die zwart is. Mijn zus woont in Gent. Hij weet niet waar ik was. Dat moet van de baas
        |Waar is mijn auto? Wat heb ik gekocht? Welke pillen moet ik nemen? Wie is de tandarts van mij? Waar
        woont mijn zus?""",
    "english": """
        I have a cat that is black. My sister lives in Leeds. He doesn't know where I was
        |Where is my car? What have I bought? Which pills should I take? Where does my sister live?""",
    "esperanto": """
        Mi havas katon, kiu estas nigra. Mia fratino loĝas en Parizo. Mi amas mian urbon
        |Kie estas mia aŭto? Kiun medikamenton mi havas? Ĉu mi pagis mian luon? Kie loĝas mia fratino?""",
    "estonian": """
        Mul on kass, kes on must. Minu õde elab Tartus. Ta ei tea, kus ma olin. Ma olen oma toas
        |Kus on minu auto? Mis ravim mul on? Kas ma olen oma arve maksnud? Kus elab minu õde?""",
    "finnish": """
        Minulla on kissa, joka on musta. Minun siskoni asuu Turussa. Hän ei tiedä missä olin. Olen iloinen
        |Missä minun autoni on? Mikä lääke minulla on? Olenko maksanut laskun? Missä siskoni asuu?""",
    "french": """
        J'ai un chat qui est noir. Ma sœur habite à Lyon. Mon chef ne sait pas où j'étais. C'est ce qu'il
        veut
        |Où est ma voiture? Qu'est-ce que j'ai acheté? Quel est mon numéro? Ai-je un dentiste? Où habite ma
        sœur?""",
    "german": """
        Ich habe eine Katze, die schwarz ist. Meine Schwester wohnt in Ulm. Mein Chef weiß nicht, wo ich war
        |Wo ist mein Auto? Was habe ich gekauft? Welche Tabletten soll ich nehmen? Wann war meine Prüfung?
        Wo wohnt meine Schwester?""",
    "greek": """
        Έχω μια γάτα που είναι μαύρη. Η αδελφή μου μένει στην Πάτρα. Δεν ξέρει πότε ήταν το πάρτι
        |Πού είναι το αυτοκίνητό μου; Τι φάρμακο έχω; Πότε ήταν η εξέταση; Πού μένει η αδελφή μου?""",
    "hindi": """
        मेरे पास एक बिल्ली है. मेरी बहन दिल्ली में रहती है. मैंने कुछ नहीं खाया था. मैं खुश हूँ
        |मेरी गाड़ी कहाँ है? मैंने क्या खरीदा था? मैं कौन सी दवा लेता हूँ? मेरे पास कितने पैसे हैं? मेरी बहन
        कहाँ है?""",
    "hungarian": """
        Van egy macskám, ami fekete. A nővérem Pécsen lakik. Nem tudja, hogy hol volt az én helyem
        |Hol van az autóm? Milyen gyógyszert kell szednem? Mikor volt a vizsgám? Hol lakik a nővérem?""",
    "indonesian": """
        Saya punya kucing yang hitam. Kakak saya ada di Bandung. Aku tidak tahu apa itu. Dia sudah makan
        |Di mana mobil saya? Apa yang sudah aku beli? Obat apa yang saya punya? Di mana kakak saya?""",
    "irish": """
        Tá cat agam atá dubh. Tá mo dheirfiúr i gCorcaigh. Ní raibh mé ag an gcóisir. Is maith liom tae
        |Cá bhfuil mo charr? Cén leigheas atá agam? Cathain a bhí mé ag an bhfiaclóir? Cá bhfuil mo
        dheirfiúr?""",
    "italian": """
        Ho un gatto che è nero. Mia sorella vive a Bari. Il mio capo non sa dov'ero. Mi piace l'opera
        |Dov'è la mia macchina? Che cosa ho comprato? Qual è il mio numero? Mi serve l'ombrello? Dove vive
        mia sorella?""",
    "lithuanian": """
        Aš turiu katę, kuri yra juoda. Mano sesuo gyvena Kaune. Jis nežino, kur buvo raktas. Man patinka
        arbata
        |Kur yra mano automobilis? Kokį vaistą aš turiu? Kada man buvo egzaminas? Kur gyvena mano sesuo?""",
    "nepali": """
        मेरो एउटा बिरालो छ. मेरी बहिनी पोखरामा छिन्. मैले भात खाएको थियो. मलाई चिया मन पर्छ
        |मेरो गाडी कहाँ छ? मैले के किनेको थियो? मलाई कुन औषधि चाहिन्छ? मेरी बहिनी कहाँ छिन्?""",
    "norwegian": """
        Jeg har en katt som er svart. Søsteren min bor i Bergen. Laget mitt vet ikke hvor jeg var
        |Hvor er bilen min? Hva har jeg kjøpt? Hvilken medisin skal jeg ha? Hva er nummeret mitt? Hvor bor
        søsteren min?""",
    "persian": """
        من یک گربه دارم که سیاه است. خواهر من در شیراز است. این فیلم را دیده بودم. ورزش می کنم
        |ماشین من کجاست؟ من چه دارویی دارم؟ قبض را کی پرداخت می کنم؟ خواهر من کجاست؟""",
    "polish": """
        Mam kota, który jest czarny. Moja siostra mieszka w Łodzi. Mój szef nie wie, gdzie byłem. Podoba mi
        się to
        |Gdzie jest mój samochód? Jaki mam lek? Jak się nazywa moja dentystka? Co mi kupiłeś? Gdzie mieszka
        moja siostra?""",
    "portuguese": """
        Eu tenho um gato que é preto. A minha irmã mora em Braga. O meu chefe não sabe onde foi a festa
        |Onde está o meu carro? O que eu comprei? Qual é a minha senha? Quando tenho um exame? Onde mora a
        minha irmã?""",
    "romanian": """
        Am o pisică care este neagră. Sora mea locuiește în Cluj. Șeful meu nu știe unde am fost. Îmi place
        ceaiul
        |Unde este mașina mea? Ce am cumpărat? Care e numărul meu? Când îmi expiră pașaportul? Unde
        locuiește sora mea?""",
    "russian": """
        У меня есть кошка. Моя сестра живёт в Казани. Мой начальник не знает, где я был. Он видел мою собаку
        |Где моя машина? Какое у меня лекарство? Когда был мой экзамен? Кто взял мою книгу? Где живёт моя
        сестра?""",
    "serbian": """
        Imam mačku koja je crna. Moja sestra živi u Nišu. Moj šef ne zna gde sam bio. Ја сам код куће
        |Gde je moj auto? Koji lek imam? Šta sam kupio? Шта сам ја платио? Gde živi moja sestra?""",
    "sesotho": """
        Ke na le katse e ntšo. Khaitseli ea ka e lula Maseru. Ha ke tsebe hore o kae
        |Koloi ea ka e kae? Ke na le moriana ofe? Ke rekile eng? Khaitseli ea ka e kae?""",
    "spanish": """
        Tengo un gato que es negro. Mi hermana vive en Lugo. El jefe no sabe dónde está la fiesta. Me gusta
        el té
        |¿Dónde está mi coche? ¿Qué medicina tengo? ¿Cuál es la clave? ¿Qué me compré? ¿Dónde vive mi
        hermana?""",
    "swedish": """
        Jag har en katt som är svart. Min syster bor i Lund. Mitt lag vet inte var jag är
        |Var är min bil? Vad har jag köpt? Vilken medicin ska jag ha? Vad är mitt nummer? Var bor min
        syster?""",
    "tamil": """
        எனக்கு ஒரு பூனை உள்ளது. என் தங்கை மதுரையில் வசிக்கிறாள். நான் இந்த படம் பார்த்தேன்
        |என் கார் எங்கே உள்ளது? நான் என்ன வாங்கினேன்? எனக்கு எந்த மருந்து தேவை? என் தங்கை எங்கே?""",
    "turkish": """
        Benim bir kedim var. Ablam İzmir'de yaşıyor. Ben bu filmi çok sevdim. Bana ne olduğunu sordu
        |Benim arabam nerede? Ben ne satın aldım? Bir randevum var mı? Bana hangi ilaç lazım? Ablam nerede
        yaşıyor?""",
    "yiddish": """
        איך האב א קאץ. מיין שוועסטער איז אין פאריז. ער ווייסט ניט וואס דאס איז
        |וואו איז מיין אויטא? וואס האב איך געקויפט? ווען איז דאס עקזאמען? וואו איז מיין שוועסטער?""",
}
TALK |= {"porter": TALK["english"], "dutch_porter": TALK["dutch"]}


@pytest.mark.parametrize("is_set", [True, False], ids=["language set", "default language"])
@pytest.mark.parametrize("spoken", Stemmer.algorithms())
def test_only_a_related_question_shares_a_term_with_the_turns(spoken, is_set):
    language = spoken if is_set else "english"
    terms = analyzer_for(language).terms
    turns, questions = TALK[spoken].split("|")
    stored = set(terms(turns.split()))

    def shared(question):
        matching = stored - analyzer_for(language).foreign_stop_terms(question)
        return [word for word in question.split() if matching.intersection(terms([word]))]

    *unrelated, related = (
        f"{each}?" for each in questions.replace("؟", "?").replace(";", "?").split("?")[:-1]
    )
    assert {question: shared(question) for question in unrelated if shared(question)} == {}
    assert shared(related)
