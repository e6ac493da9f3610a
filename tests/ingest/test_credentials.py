"""What counts as a credential. Each one is between ⟦ and ⟧."""

import re
from typing import NamedTuple

import pytest

from adk_memory_ext.ingest.secrets import Masker, masked


def said(marked):
    return marked.replace("⟦", "").replace("⟧", "")


def stored(marked):
    return re.sub("(?s)⟦.*?⟧", "[REDACTED]", marked)


TEXTS = r"""
I changed my password to ⟦Kx9!vb22⟧
I changed my password from ⟦Old4pass⟧ to ⟦Kx9!vb22⟧, and it works.
my password is ⟦swordfish⟧.
I changed my password to "⟦Kx9!vb22⟧"
I set the root password to `⟦z9$Lk2mm⟧`
the password for the router is **⟦Kx9!vb22⟧**
Ich habe mein Passwort auf '⟦Kx9!vb22⟧' geändert
My old password was ⟦Foo123!x⟧ and the new one is ⟦Bar456!y⟧
my password is ⟦Foo123!x⟧ and my room is B204
[{"name": "DB_PASSWORD", "value": "⟦Qq77!pp⟧"}, {"name": "PORT", "value": "5432"}]
moje hasło to ⟦Kot12345⟧
mitt lösenord är ⟦Sommar99!⟧
şifrem ⟦Ankara06!⟧
mật khẩu của tôi là ⟦hanoi2024⟧
मेरा पासवर्ड ⟦dilli123⟧ है
كلمة المرور هي ⟦qamar123⟧
Zapomniałem hasła, rezerwacja ABC123
my wifi password's ⟦tulip77⟧ btw
The password for my work email is now ⟦Tr0ub4dor&3⟧.
the password is "⟦open sesame⟧" if you need it
⟦hunter2⟧ is my password
log in as ann with ⟦Kx9!vb22⟧ as the password
user ann, pw ⟦hunter2⟧
user: ann pass: ⟦hunter2⟧
**Password:** `⟦hunter2⟧`
| password | ⟦hunter2⟧ |
Password: ⟦swordfish⟧
my passphrase is ⟦correct horse battery staple⟧.
the credentials are ⟦admin:S3cret!⟧
cvv ⟦123⟧, expiry 04/29
card ⟦4111 1111 1111 1111⟧ and the CVC is ⟦987⟧
My PIN number is ⟦4821⟧.
the verification code is ⟦492817⟧
mein Passwort ist ⟦Sommer2024!⟧
Mein WLAN-Passwort lautet ⟦sonnenblume⟧.
Ich habe mein Passwort auf ⟦Kx9!vb22⟧ geändert
mi contraseña es ⟦perro123⟧
cambié mi clave a ⟦gato4567⟧
mon mot de passe, c'est ⟦Soleil!9⟧
Mot de passe : ⟦tournesol⟧
la mia password è ⟦gatto99⟧
minha senha do banco é ⟦flor2024⟧
mijn wachtwoord is ⟦fiets123⟧
kata sandi saya ⟦rahasia123⟧
мой пароль от почты ⟦qwerty123⟧
пароль — ⟦зима2024⟧
我的密码是⟦abc12345⟧，别告诉别人
密码改成了⟦Kx9!vb22⟧
密码：⟦swordfish⟧
パスワードは⟦sakura99⟧です
パスワードを「⟦Kx9!vb22⟧」に変更しました
暗証番号は⟦4821⟧です
제 비밀번호는 ⟦hana1234⟧입니다
我的密钥是⟦sk-a1a1a1a1a1a1a1a1a1a1a1⟧谢谢
mysql -u root -p⟦S3cr3tPw⟧ shop
mysqldump -uroot -p'⟦two words⟧' shop
curl -s -u admin:⟦S3cr3t⟧ https://example.com
curl --user "admin:⟦S3cr3t⟧" https://example.com
sshpass -p ⟦hunter2⟧ ssh host
docker login -u ann -p ⟦hunter2⟧
redis-cli -h db -a ⟦hunter2⟧ ping
tool --password ⟦hunter2⟧ --verbose
unzip -P ⟦hunter2⟧ backup.zip
7z x -p⟦hunter2⟧ backup.7z
htpasswd -bc /etc/nginx/.htpasswd ann ⟦hunter2⟧
htpasswd -nb ann ⟦hunter2⟧ > users
echo 'ann:⟦hunter2⟧' | sudo chpasswd
openssl pkcs12 -in a.p12 -passin pass:⟦hunter2⟧ -nodes
smbclient //nas/share -U ann%⟦hunter2⟧
Cookie: ⟦sid=31d4d96e407aad42; lang=en⟧
{"set-cookie": "⟦session=a3fWa.x9; Path=/⟧"}
curl -b '⟦sid=31d4d96e⟧' https://example.com
Cookie: ⟦consent; theme="dark";  cart[id]=31d4d96e⟧
{"Set-Cookie": ["⟦sid=\"31d4d96e\"⟧"], "Age": "4"}
headers["Cookie"] = "⟦sid=31d4d96e⟧"
curl -sb ⟦sid=31d4⟧ https://example.com && curl --cookie=⟦sid=31d4⟧ https://example.com
unzip -qP ⟦swordfish⟧ a.zip && zip a.zip notes -P⟦hunter2⟧
7zz x -p⟦hunter2⟧ a.7z && rar a -hp⟦hunter2⟧ a.rar
htpasswd -nb ann ⟦hunter2⟧ and paste the line
htpasswd -B -C 12 -b users ann ⟦hunter2⟧
echo -n "$USER:⟦two words⟧" | sudo -S /usr/sbin/chpasswd
printf 'ann:⟦hunter2⟧\n' | chpasswd
chpasswd <<< "ann:⟦hunter2⟧"
openssl enc -aes-256-cbc -k ⟦hunter2⟧ -in notes
openssl passwd -6 -salt xyz ⟦hunter2⟧
smbclient //nas/share --user=ann%⟦hunter2⟧
my login is bob / ⟦Tr0ub4dor⟧
Login: ann@example.com / ⟦Tr0ub4dor⟧
the login for the router is ⟦bob/Tr0ub4dor⟧
the password for my login is ⟦Tr0ub4dor⟧
my password is ⟦MSc2019⟧
sshpass -p ⟦secret⟧ ssh host
sshpass -p ⟦work⟧ ssh host
I ran redis-cli -a ⟦secure⟧ ping and it hung
docker login -u ann -p ⟦switch⟧
the staging creds are admin / ⟦hunter2⟧
credentials: ann / ⟦Kx9!vb⟧ for now
PGPASSWORD=⟦swordfish⟧ psql
CREATE USER ann IDENTIFIED BY '⟦swordfish⟧';
Server=db;Pwd=⟦swordfish⟧;Database=shop
redis://:⟦p@ss1⟧@cache:6379
https://example.com/a?api_key=⟦abcdef⟧&page=2
<password>⟦swordfish⟧</password>
OPENAI_KEY=⟦a1b2c3d4e5f6a7b8c9d0e1f2⟧
login: {"user": "ann", "clientSecret": "⟦abc⟧", "pin": ⟦4821⟧}
read: {"text": "A=1\nDB_PASSWORD=⟦swordfish⟧\nB=2\n⟦ghp_c3c3c3c3c3c3c3c3c3c3c3⟧"}
get: {"body": "{\"password\": \"⟦swordfish⟧\"}"}
the password for the guest wifi: ⟦tulip77⟧
My password was changed to ⟦Kx9!vb22⟧
my password is ⟦summer_2024⟧
DB_PASSWORD=⟦blue_tiger⟧
My username and password are ann and ⟦hunter2⟧
connect(password=db_password)
I forgot my password again
The password was sent to user42 and is kept in 1Password
| [password] | Plan: basic2024 |
call_ab4PwGy7W0jlK6p
password = argon2.hash_password(password.encode())
I forgot my password and my booking code is ABC123
I reset my password. The booking code is X7K9QP.
Fixed in commit 3f2a9c1d8e7b6a5f4e3d2c1b0a9f8e7d6c5b4a39
my password is expired, and the old password was too short
The password is stored in config.yaml
My password manager is 1Password.
I sent the password to bob7@example.com on 2025-01-03
A password must be 12 characters long
Forgot password: what do I do?
Connect the LED to pin 13
the secret is butter
The token limit is 128000
boarding pass: AB1234
password = os.environ["DB_PASSWORD"]
def login(user: str, password: str):
connect(password=password, token=self.token)
api_key="YOUR_API_KEY" or password: <password> or PASSWORD=${DB_PASSWORD}
mysql -u root -p shop
htpasswd -c /etc/nginx/.htpasswd ann
unzip -o backup.zip -d out
my best cookie: flour=200g; sugar=90g
Cookie: session=<your token>
scp backup.zip -P 2222 host:
unzip a.zip && wget -P downloads https://example.com/a.7z -progress
7z x a.7z && mkdir -pv out
zip the folder and send it with scp -P 2222
Use htpasswd -b to give it on the command line
openssl passwd -6 asks for it twice
the best cookie: chocolate chip
my login is bob1984
the login is broken on Chrome / Windows11
last login: 12/03/2024
our login is Google / OAuth2
my credentials are BSc / MSc2019
credentials: PhD
what does unzip -P do?
is sshpass -p safe?
use docker login -p with care
the credentials are rejected with 4010 / 4030
mkdir -p build && ssh -p 2222 host
from huggingface_hub import hf_hub_download_to_folder
It begins with -----BEGIN RSA PRIVATE KEY----- and I cannot load it
PWD=/home/ann
part 078-05-1120
Ich habe mein Passwort vergessen, die Buchung ist ABC123
mein Passwort ist abgelaufen
mi contraseña es incorrecta
la clave es practicar
我忘了密码，订单号是ABC123
비밀번호를 잊었는데 예약번호는 ABC123
""".strip().splitlines()


@pytest.mark.parametrize("marked", TEXTS)
def test_only_the_credential_is_masked(marked):
    assert masked(said(marked)) == stored(marked) == masked(stored(marked))


class Turn(NamedTuple):
    id: str
    text: str
    role: str
    time: float = 0


@pytest.mark.parametrize(
    "talk",
    [
        "What is your password? → ⟦swordfish⟧ → Thanks, ⟦swordfish⟧ works. → I ate swordfish",
        "Please enter your PIN. I will not keep it. → sure, it's ⟦4821⟧ → Got **⟦4821⟧**.",
        "And the CVV? → ⟦123⟧",
        "What are your username and password? → ann / ⟦hunter2⟧",
        "What is your login? → ann / ⟦hunter2⟧",
        "What is your login? → ann1984",
        "Hi → Cookie: ⟦sid=31d4d96e; theme=midnight; csrf=k3J9xx2; Domain=app1.example.com⟧"
        " → ⟦31d4d96e⟧ and ⟦k3J9xx2⟧ expire at midnight on app1.example.com",
        "Hi → curl -b ⟦session_identifier=31d4d96e⟧ localhost → Is ⟦31d4d96e⟧ still good?",
        "That password is wrong. Please try again. → ⟦hunter3⟧",
        "Wie lautet Ihr Passwort? → ⟦sonnenblume⟧",
        "¿Cuál es tu contraseña? → es ⟦girasol⟧",
        "パスワードを教えてください。 → ⟦sakura99⟧です",
        "请输入密码 → ⟦abc12345⟧",
        "Hi → my password is ⟦Kx9!vb22⟧ → Noted → and? → You said '⟦Kx9!vb22⟧'.",
        "Hi → use postgres://postgres:⟦postgres⟧@db → I will use postgres",
        "What is your password? → I forgot",
        "What is your password? → no idea, but my booking is ABC123",
        "Did you forget your password? → yesterday",
        "What password manager do you use? → Bitwarden",
        "I can reset your password. What is your booking code? → ABC123",
        "What address should the password go to? → ann7@example.com",
    ],
)
def test_answers_and_echoes_are_masked(talk):
    marked = talk.split(" → ")
    turns = [Turn(str(at), said(each), "user" if at % 2 else "model") for at, each in enumerate(marked)]
    assert Masker().mask("session", turns) == list(map(stored, marked))


def test_a_long_option_is_read_once():
    text = "htpasswd -" + "b" * 1_000_000  # Read again from each letter, this would take hours.
    assert masked(text) == text
