"""The phrases of small talk, parted by commas. `(a|b|)` is a choice of a, b or nothing.

A word that could be content by itself ("work", "help", "day") is listed only inside a phrase.
"""

ANSWERS = """
    yes, yeah, yea, yeh, yep, yup, ya, yah, yas, yess, aye, y, n, no, nope, nah, naw, sure, sure thing, for sure,
    of course, ofc, absolutely, definitely, certainly, indeed, exactly, correct, affirmative, why not, gladly,
    go (ahead|on|for it), carry on, continue, proceed, please, pls, plz, please (do|dont), (lets|) do (it|that|this),
    lets go, by all means, uh huh, mhm, (id|i would) (love|like) (to|that|it), if you (could|can|would),
    (that|it) would (help|be great|be good|be nice|be helpful|be lovely|be perfect), thatd be (great|good|nice),
    not (now|yet|really|today|right now|at the moment), maybe, maybe (later|not), perhaps, rather not, no need,
    i (think|guess|suppose) (so|not), i dont think so, (yes|no) i (do|did|am|have|dont|didnt), (thats|youre) right,
    sí, claro, claro que (sí|no), por supuesto, por favor, porfa, adelante, hazlo, sim, não, com certeza, pode (ser|),
    oui, ouais, non, bien sûr, volontiers, vas y, allez y, sil (vous|te) plaît, svp, stp, ja, nein, jawohl, doch,
    (ja|sehr|) (gern|gerne), natürlich, bitte, certo, certamente, per favore, volentieri, nee, graag, nej, nei,
    nie, oczywiście, kyllä, evet, hayır, tabii (ki|), lütfen, iya, tidak, nggak, boleh, silakan, vâng, không,
    да, нет, ага, угу, конечно, давай, давайте, пожалуйста, так, ні, ναι, όχι, כן, לא, בטח, בבקשה,
    نعم, لا, أجل, أيوه, أكيد, طبعا, بالتأكيد, من فضلك, بله, آره, نه, ہاں, نہیں, جی, ضرور,
    हाँ, हां, नहीं, जी, ज़रूर, जरूर, बिल्कुल, कृपया, haan, nahi, হ্যাঁ, না, জি, অবশ্যই,
    是, 是的, 对, 對, 对的, 不, 不是, 不(用|要)(了|), 要, 可以, 当然, 當然, 没错, 请, 继续,
    はい, いいえ, うん, ええ, いや, もちろん, ぜひ, お願い(します|),
    네, 예, 응, 아니(요|오|), 물론(이죠|입니다|), ใช่, ไม่
"""

AGREEMENTS = """
    ok, okay, okey, oki, okie, okey dokey, k, kk, alright, all right, alrighty, fine, agreed, i agree, deal,
    (that|) sounds (good|great|fine|perfect|lovely|like a plan), works for me, fine by me,
    vale, dale, de acuerdo, está bien, tá (bom|bem), beleza, combinado, daccord, ça marche, einverstanden, klar,
    in ordnung, va bene, daccordo, oké, okej, dobrze, tamam,
    olur, peki, baik, baiklah, хорошо, ладно, ок, окей, добре,
    εντάξει, בסדר, حسنا, طيب, تمام, ماشي, باشه, ٹھیک (ہے|), ठीक (है|), (theek|thik) hai, ঠিক আছে,
    好, 好的, 行, 没问题, オッケー, いい(です|)よ, 좋아(요|), 그래(요|), 오케이, โอเค, ได้
"""

COURTESIES = """
    hi, hello, helo, hallo, hullo, hey, heya, hiya, hai, yo, howdy, greetings, gday, sup, wassup, whats (up|new),
    (good|) (morning|afternoon|evening), good day, gm, mornin, welcome (back|), (im|i am) back, its me, me again,
    how (are|r) (you|u|ya|things) (doing|) (today|this morning|tonight|), how (you doing|have you been|do you do),
    (hows|how is) (it going|everything|life|your day|your day going), how was your (day|weekend), hru,
    (and|how about|what about) (you|yourself), are you (there|still there), you there, anyone there, long time no see,
    (nice|good|great|glad|pleased|lovely) to (meet|see|hear from) you, (i|) hope (youre|you are) (doing|) well,
    (im|i am|) doing (well|good|great|fine|ok), (im|i am) (well|good|great|fine|ok|okay), not (bad|much),
    happy (new year|holidays|monday|friday|weekend), merry christmas,
    thanks, thank (you|u|ya), thankyou, thx, thnx, thnks, thks, tnx, thanx, thank, ty, tysm, tyvm, ta, cheers, kudos,
    (many|big|huge) thanks, thanks a (lot|bunch|million|ton), (much|greatly|) appreciated, much obliged,
    (i|) (really|) appreciate (it|that|this|you|the help|your help|your time),
    (youre|you are|
        youve been|you have been) (the best|a star|a lifesaver|a great help|a big help|great|amazing|awesome),
    (that|this|it) (really|) (helps|helped|works|worked|did it|did the trick|fixed it|solved it) (a lot|now|),
    (youre|you are|ur|your) (very|most|so|) welcome, yw, np, no (problem|problems|prob|worries|bother), not a problem,
    (my|with|a) pleasure, any time, anytime, not at all, dont mention it, sorry, my bad, apologies, excuse me,
    (im|i am|) (always|) (glad|happy|here) (to help|to assist|i could help|to hear it|to hear that|it helped),
    (im|i am|) glad (it|that) (works|worked|helps|helped|was helpful), (i|) hope (that|this|it) helps,
    (is there|) anything else (i can help with|i can help you with|i can do for you|you need|) (today|),
    (how|what) (else|) (can|may) i (help|assist|do for) (you|) (with|) (today|), whats on your mind,
    (just|) (let me know|feel free to ask|feel free to reach out|ask), if you need (anything|anything else|more help),
    if (you have|there are) (any|) (more|other|further|) questions, if theres anything else,
    hola, buenas, (buenos|buen) (días|día), buenas tardes, qué tal, cómo (estás|está|estas|te va|andas), y (tú|usted),
    (muchas|muchísimas|mil|) gracias, de nada, con gusto, olá, oi, e aí, bom dia, boa tarde, tudo (bem|bom),
    como vai, e você, obrigado, obrigada, valeu, obg, bonjour, bonsoir, salut, coucou, (comment|) ça va,
    comment (allez vous|vas tu), et (toi|vous), merci, de rien, je (vous|t) en prie, avec plaisir, pardon,
    guten (morgen|tag|abend), moin, servus, grüß gott, wie (gehts|geht es) (dir|ihnen|), danke, dankeschön,
    danke (schön|dir|ihnen), (vielen|besten|herzlichen) dank, gern geschehen, kein problem,
    ciao, salve, buongiorno, buonasera, come (stai|va|sta), grazie (mille|tante|), prego, hoi, goedemorgen,
    goedemiddag, bedankt, dank (je|u) (wel|), dankjewel, hej, hei, hejsan, tack (så mycket|), takk, tak, kiitos,
    cześć, dzień dobry, dziękuję, dzięki, ahoj, děkuji, díky, szia, köszönöm, mulțumesc, merhaba, selam, günaydın,
    nasılsın, nasılsınız, teşekkürler, teşekkür ederim, sağ ol, sağol, rica ederim, halo, apa kabar,
    selamat (pagi|siang|sore|malam), terima kasih, makasih, sama sama, xin chào, chào, cảm ơn, salamat, asante,
    привет, здравствуй, здравствуйте, доброе утро, добрый (день|вечер), как (дела|ты|поживаешь), спасибо, спс,
    благодарю, не за что, привіт, дякую, γεια (σου|σας|), καλημέρα, καλησπέρα, ευχαριστώ, שלום, היי, תודה, בוקר טוב,
    מה (שלומך|נשמע), مرحبا, أهلا (وسهلا|), السلام (عليكم|علیکم), وعليكم السلام, سلام, (صباح|مساء) (الخير|النور),
    كيف (حالك|الحال), شكرا, عفوا, ممنون, مرسی, شکریہ, ہیلو, آپ کیسے ہیں, کیا حال ہے, salam, salaam, shukran,
    assalamu alaikum, नमस्ते, नमस्कार, हैलो, हेलो, हाय, सुप्रभात, धन्यवाद, शुक्रिया, कैसे (हो|हैं), namaste, shukriya,
    dhanyavad, kaise ho, নমস্কার, হ্যালো, ধন্যবাদ, শুভ সকাল, কেমন (আছেন|আছো), আসসালামু আলাইকুম, வணக்கம், நன்றி,
    (你|您|大家)好(吗|嗎|), 嗨, 哈喽, (早上|上午|中午|下午|晚上)好,
    早, 早安, 在吗, (谢谢|謝謝|多谢|多謝|感谢|感謝)(你|您|),
    谢了, 不客气, 不客氣, 不用谢, 辛苦了, 最近怎么样, こんにち(は|わ),
    こんばんは, おはよう, はじめまして, ありがとう, ありがと,
    どうも, どういたしまして, (お|)元気ですか, よろしく(お願いします|), 助かりました, すみません, お疲れ様(でした|),
    안녕(하세요|하십니까|), 반갑습니다, 감사(합니다|해요), 고마워(요|), 고맙습니다, 좋은 아침, 천만에요, สวัสดี, ขอบคุณ
"""

FAREWELLS = """
    bye, byebye, goodbye, good bye, cya, ttyl, brb, gtg, farewell, later, laters, (good|) night, goodnight, gn, nite,
    (see|catch|talk to|speak to|chat to) (you|ya|u) (later|soon|tomorrow|next time|around|then|),
    (talk|speak|chat) (later|soon|tomorrow), (until|till) next time, take (care|it easy), sleep well, sweet dreams,
    have a (good|great|nice|lovely|wonderful|fantastic) (day|one|night|evening|weekend|week|rest of your day),
    enjoy (your day|), have fun, (good|best of) luck, all the best, (best|kind|) regards, (gotta|got to|i have to) go,
    (thats|that is|thatll be|that will be) (all|it|everything) (i needed|), nothing (else|more), (im|were|all) done,
    (im|) all set, never mind, nevermind, nvm, (you|u) too, same to you, likewise,
    adiós, chao, chau, hasta (luego|mañana|pronto|la próxima), nos vemos, buenas noches, tchau, boa noite,
    até (logo|mais|amanhã|breve), au revoir, à (bientôt|plus|plus tard|demain), bonne (nuit|journée|soirée),
    tschüss, auf wiedersehen, bis (später|bald|morgen|dann), gute nacht, schönen tag (noch|), arrivederci,
    a (presto|dopo|domani), buonanotte, buona (notte|giornata), doei, tot ziens, hej då, do widzenia, görüşürüz,
    hoşça kal, iyi (geceler|günler|akşamlar), sampai jumpa, tạm biệt, пока, до (свидания|встречи|завтра),
    спокойной ночи, αντίο, להתראות, ביי, مع السلامة, إلى اللقاء, وداعا, خداحافظ, (خدا|اللہ) حافظ, अलविदा, फिर मिलेंगे,
    शुभ रात्रि, বিদায়, 再见, 再見, 拜拜, 晚安, (明天|回头|下次)(见|聊), さようなら, またね, また明日, じゃあね,
    おやすみ(なさい|), バイバイ, 안녕히 (가세요|계세요), 잘 (자|자요|가), ลาก่อน
"""

REACTIONS = """
    (thats|that is|this is|that was|its|looks|) (really|very|so|super|) (good|great|nice|cool|perfect|awesome|helpful),
    (thats|that is|) (amazing|excellent|brilliant|wonderful|fantastic|lovely|interesting|useful|true|fair|fine|funny),
    super, sweet, neat, wow, whoa, yay, woohoo, hooray, omg, oops, ugh, meh, phew, oh, ooh, ah, aha, aw, hm, hmm, mm,
    um, uh, huh, haha, hah, ha, heh, lol, lmao, lmfao, rofl, xd, right, done, noted, duly noted, understood, gotcha,
    (i|) got (it|that|you), i (see|understand), (that|) makes sense, fair enough, good (to know|point|idea|stuff),
    (good|great|nice) (job|work|one), well done, (i|) love (it|that),
    will do, (ill|i will) (do|try) that, roger (that|),
    (ill|i will) (remember that|keep that in mind), copy that, all good, no way, oh (no|well), idk, whatever,
    bien, bueno, genial, perfecto, entendido, entiendo, listo, excelente, ótimo, perfeito, entendi, parfait,
    compris, cest (bon|noté|parfait), gut, prima, perfekt, verstanden, alles klar, genau, ach so, bene, perfetto,
    ottimo, capito, harika, anladım, süper, mantap, bagus, отлично, понятно, понял, поняла, ясно, супер, круто,
    מעולה, סבבה, ممتاز, رائع, فهمت, اچھا, अच्छा, बढ़िया, समझ (गया|गई), accha, acha, আচ্ছা, ভালো, বুঝেছি,
    嗯, 哦, 噢, 哈, 呵, 嘿, (我|)(明白|知道|懂)了, 明白, 收到,
    了解, 太(好|棒)了, 很好, 不错, (わ|分)かりました, わかった,
    なるほど, いいね, すごい, 笑, 알겠(습니다|어요|어), 대박, ㅋ, ㅎ
"""

FILLERS = """
    and, so, well, then, now, just, but, anyway, again, too, though, really, very, (so|very) much, a lot, as always,
    there, all, everyone, guys, folks, team, friend, my friend,
    buddy, mate, man, dude, bro, sir, dear, bot, assistant,
    for (now|today|that|this|everything|asking|helping|listening|sharing|explaining|clarifying|letting me know),
    for (the|your|all the|all your) (help|info|information|tip|tips|advice|time|answer|reply|suggestions|explanation),
    in advance, muy, amigo, pues, (por|pela) (todo|tudo|tu ayuda|la ayuda|ajuda), muito, beaucoup, très, alors,
    à (tous|toi|vous), pour (tout|ton aide|votre aide|laide), sehr, für (alles|die hilfe|deine hilfe), molto, çok,
    banyak, bardzo, bạn, большое, огромное, тебе, вам, всем, ну, за помощь, πολύ, רבה, جزيلا, لك, بہت, خیلی, बहुत,
    आप, आपका, অনেক, আপনাকে, 啊, 呀, 吧, 啦, 了, 呢, 非常, 的帮助, です, ございます, ございました, 本当に, 정말, 너무,
    ครับ, ค่ะ, มาก
"""
