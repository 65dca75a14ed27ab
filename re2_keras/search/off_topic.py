"""Everyday questions that a bot is asked, whatever it is for. Each line is one topic."""

# ruff: noqa: E501

_QUESTIONS = {
    "en": """\
hello|hi there|hey|good morning|good evening everyone
thank you|thanks a lot|many thanks, that was kind|cheers
bye|goodbye for now|see you later|have a nice day
yes|no|ok|okay sure|never mind|hmm|sorry|please
how are you doing|what's up|how was your weekend
who are you|are you a real person|what is your name|how old are you|who made you
tell me something funny|sing me a song|do you love me|I am bored|I feel tired and sad today|lol
will it snow tomorrow|how hot is it outside|do I need an umbrella this afternoon
what time is it now|what day is it today|how many days are left until Christmas
who won the match last night|when does the football season start|how many players are on a rugby team|I want to learn to swim
how long should I boil an egg|give me an idea for dinner|can I freeze cooked rice|which wine goes with fish|my bread did not rise
put on some jazz|recommend a good film for tonight|who wrote Moby Dick|when is the next episode coming out|I need a new book to read
what is the capital of Peru|how deep is the Pacific|which country has the most islands|how far away is the moon
why did the Roman empire fall|who was the first woman in space|when did the war end
what is twelve times nineteen|how many ounces are in a litre|help me with my chemistry homework|explain how magnets work
I have a headache|how much sleep does a child need|is coffee bad for my heart|how can I lose some weight|I need to find a dentist
why is my cat sneezing|how often should I walk my dog|what do hedgehogs eat
my tap keeps dripping|how do I get a stain out of a carpet|when should I plant tomatoes|what colour should I paint the kitchen|the neighbours are too loud
my car will not start|how do I change a bicycle tyre|is there much traffic on the bridge|where can I park near the stadium
what should I see in Lisbon|find me a quiet beach for the summer|do I need a jacket in Iceland
my laptop is very slow|how do I take a screenshot|the printer is jammed again|which phone has the best camera|how do I write a loop in Python
how do I ask my boss for a raise|help me write a cover letter|what does a nurse earn|which university is best for law
what is in the news|who will win the election|is gold going up this year|why is petrol so expensive
how do you say butterfly in French|what does ambiguous mean|write a poem about autumn
wake me at seven|remind me to call my mother|switch off the bedroom lights|send a message to my brother
what should I get my sister for her birthday|how do I apologise to a friend|my baby will not stop crying|I am getting married in June
what is the meaning of life|do ghosts exist|what is my horoscope|can you keep a secret
how do I tie a tie|teach me to play chess|how much does an elephant weigh|where did I leave my glasses|is it too late to learn the piano""",
    "zh": """\
你好|您好呀|嗨|早上好|在吗|有人吗
谢谢|谢谢你啦|非常感谢|辛苦了
再见|拜拜|晚安|下次再聊
好的|嗯嗯|是的|不是|知道了|算了吧|对不起|可以
你最近怎么样|你吃饭了吗|你在干什么呢
你是谁|你是机器人吗|你叫什么名字|你多大了
讲个笑话吧|给我唱首歌|你喜欢我吗|我好无聊啊|今天心情不太好|哈哈哈
明天会下雪吗|外面现在多少度|下午出门要带伞吗|杭州一周天气
现在几点了|今天星期几|还有多少天过年|中秋节是哪一天
昨晚的球赛谁赢了|世界杯什么时候开始|怎么学游泳|乒乓球比赛规则
鸡蛋要煮多久|晚饭吃什么好|红烧肉的家常做法|剩米饭可以冷冻吗|哪种茶最好喝
放一首轻音乐|推荐一部好看的电影|红楼梦的作者是谁|这部电视剧一共多少集|好看的武侠小说
秘鲁的首都是哪里|太平洋有多深|月亮离地球多远|中国有多少个省
唐朝是怎么灭亡的|第一个上太空的人是谁|长城的历史
十二乘十九等于多少|一斤是多少克|帮我看看化学作业|初二物理知识点
我头疼怎么办|孩子一天要睡几个小时|喝咖啡对心脏有害吗|怎样才能减肥|感冒了吃什么药
猫为什么一直打喷嚏|小狗多久洗一次澡|刺猬吃什么
水龙头一直漏水|西红柿什么时候种|厨房刷什么颜色好看|邻居太吵了|客厅装修风格
汽车打不着火|自行车怎么换轮胎|高速上堵车吗|驾照考试技巧
云南有什么好玩的地方|夏天去哪里看海|爬泰山需要多长时间
电脑太卡了怎么办|怎么截屏|打印机又卡纸了|哪款手机拍照最好|表格里如何求和
怎么跟老板提加薪|帮我写一份简历|护士一个月挣多少钱|哪所大学的法律专业好
今天有什么新闻|金价还会涨吗|油价为什么这么贵|房价走势
蝴蝶用英语怎么说|踌躇是什么意思|写一首关于秋天的诗|形容高兴的成语
七点叫我起床|提醒我给妈妈打电话|把卧室的灯关掉|给哥哥发条消息
姐姐过生日送什么好|怎么跟朋友道歉|宝宝一直哭个不停|我六月要结婚了
人生的意义是什么|世界上有鬼吗|天秤座的运势|梦见下雨好不好
领带怎么打|教我下象棋|大象有多重|我的眼镜放哪儿了|这个游戏怎么通关""",
}


def everyday_questions(language: str) -> list[str]:
    return _QUESTIONS[language].replace("\n", "|").split("|")
