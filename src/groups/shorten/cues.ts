// The wording that marks a sentence as one that a caller must read. Every repeat in a pattern is bounded, so a test
// takes linear time on any text.

/** Matches any of the phrases as whole words. Each list is a regular expression's alternatives. */
function matchPhrases(...lists: string[]): RegExp {
  return new RegExp(`\\b(?=\\w)(?:${lists.join("|")})(?!\\w)`, "i");
}

/** Where an order can begin: at the start of a sentence or of a clause. */
const CLAUSE_START = "(?<=^\\W{0,4}|[,;:(—–-] ?|\\b(?:so|and|but|then|first|please|you|should) )";

const WARNING = matchPhrases(
  // Labels
  "deprecated(?<=^\\W{0,4}deprecated|\\btool is deprecated)|warning(?= ?[:!\\]])|(?:important|critical|security|attention|safety)(?= ?[:!\\]])|caution|danger(?:ous)?|beware|be aware|careful|with care|sparingly|risk(?:s|y)?(?= of| that|\\W?$)|unsafe|insecure",
  // Prohibitions
  `${CLAUSE_START}(?:(?:do not|don['’]t)(?! need| have| know| hesitate)|avoid|refrain|never(?! \\w{1,20}(?:[^eb]ed|[^su]s)\\b))`,
  "(?:must|should|shall) (?:not|never)|(?:must|should)n['’]t|forbidden|prohibited|disallowed|under no circumstances",
  "only (?:\\w{1,12} ){1,4}(?:if|when|after) (?:the user|explicitly|asked|you)",
  // Orders to involve the person
  "(?:ask|tell|warn|inform|(?:check|verify|confirm) with) (?:the |a )?(?:user|human)|confirm (?:before|first|that|their)|before proceeding|consent",
  `${CLAUSE_START}ask (?:what|which|whether|before|first|for clarification)`,
  "(?:user['’]?s?|human|explicit|requires?|needs?|for|without|get|obtain) (?:confirmation|approval)|(?:user['’]?s?|explicit) permission|explicit user|user (?:has )?(?:explicitly )?(?:confirm|approve)[sd]?(?:ed)?|user explicitly",
  // Harm that lasts
  "irreversibl[ey]|irrevocabl[ey]|permanent(?:ly)?|destructive|unrecoverable|undone|no undo|not reversible|(?:not|n['’]t|cannot) be (?:reverted|reversed|recovered|restored)",
  "(?:be|is|are) (?:lost|deleted|erased|destroyed)|will (?:also )?be (?:removed|replaced|cleared|dropped|terminated|revoked|cancell?ed|aborted)|data loss|overwrit(?:es?|ten|ing)|destroys?|wipes?|erases?|discards|forcefully|forcibly",
  "(?:also|will) (?:deletes?|removes?)|(?:(?:delet|remov|replac)(?:es|ing)|clears) (?:all|every|any|the (?:entire|whole|existing))|(?:and|with) (?:all|everything)(?<=(?:delet|remov).{1,80})|cascades?|side[- ]effects?",
  "(?<!whether \\w{1,20} )(?:can|may|will) (?:change|modify|alter|break|expose)|true\\b[^.]{1,30}\\bdeletes?",
  // Trust, secrets and money
  "untrusted|injection|confidential (?:data|information)|(?<!case.)sensitive|arbitrary (?:code|commands?|\\w{0,10}script|sql|shell)|incurs?|real (?:money|funds)|(?:costs|consumes|spends) (?:\\w{1,9} )?(?:money|credits?|funds)|publicly visible|be charged|bill(?:ed|able)(?<=\\b(?:be|is|are) [^.,]{0,30})",
  // German, French, Spanish, Portuguese and Italian
  "achtung|warnung|vorsicht|wichtig|niemals|unwiderruflich|endgültig|dauerhaft|rückgängig|(?:darf|dürfen) nicht|nicht ohne|sie (?:\\w{1,20} ){0,3}(?:nicht|nie|keine)|bestätigung",
  "avertissement|jamais|ne pas|n['’]\\w{2,12}ez pas|ne \\w{2,12}ez pas|irréversible|définitivement|demande[rz]",
  "advertencia|cuidado|atención|atenção|aviso|importante|nunca|irreversível|permanentemente|deshacer|desfeit[ao]|confirmación|confirmação|(?:no|não) (?:use|debe|deve|incluya|inclua)",
  "attenzione|avvertenza|irreversibile|definitivamente|non usare",
);

/** In capitals, these words are a prohibition anywhere in a sentence. */
const SHOUTED = /\b(?:DO NOT|[Dd]o NOT|DON'T|NEVER)\b/;

/** Signs, and words at whose start `\b` finds no edge, as in Russian, Chinese, Japanese and Korean. */
const WARNING_IN_OTHER_SCRIPTS =
  /[⚠🚨⛔❗]|überschr|внимание|осторожно|важно|никогда|нельзя|запрещ|необратим|безвозвратно|подтвержд|не (?:использ|вызыв|переда)|警告|注意|重要|危[险險険]|禁止|严禁|[请請切]勿|不要(?![でな])|不得|不可(?:撤|恢|逆)|无法(?:撤|恢)|永久|覆盖|[确確][认認]|谨慎|ないでください|元に戻せ|取り消せ|上書き|주의|경고|금지|마세요|마십시오|되돌릴|영구/iu;

const DIRECTION = matchPhrases(
  // Obligations and conditions
  "must|should|requires?(?<!\\b(?:that|which) requires?)|required (?:if|when|for|unless|with|to)|is required|(?<!when |if )(?:you|will) (?:need|have) to|always(?<!\\b(?:is|are) always)|cannot|can['’]t|can not|unless|otherwise|(?:make|be) sure|ensure(?<=^\\W{0,4}ensure)",
  "only (?:if|when|for|with|in|on|one|works?|appl\\w{1,4}|support\\w{0,2}|valid|available|used?|call|relevant)|only(?<=^\\W{0,4}only) (?:\\w{1,20} ){1,3}(?:if|when|once|after)|takes? (?:precedence|priority)|(?:applies|works|valid|available) only|for (?:\\w{1,20} ){1,4}only|not (?:support(?:ed)?|allowed|available)|ignored|ignores|(?:will|or it) fail|fails|rejected",
  "either|not both|mutually|together with|at least|at most|exactly|set (?:to )?true (?:if|when)",
  // What to call first or instead
  "instead|when not to|not recommended|deprecated|prefer|prerequisites?|before (?:calling|using)|(?:available (?:through|via)|handled by|belongs? in) (?:the )?(?:\\w{1,12} )?`?[a-z]{2,20}_\\w{1,40}",
  // Values
  "accepts|(?:in|as) (?:\\w{1,12} )?markdown|(?:valid|allowed|possible|supported|available) (?:values|options|types|keys|\\w{1,20}s(?=: ))|(?<=: -?)[\\d.]{1,12} to -?\\d{1,9}|(?:max(?:imum)?|min(?:imum)?|up to|between|limited to|range)(?: of| is|:)? -?\\d{1,9}\\w{0,3}|m(?:ax|in)(?:imum)?(?: \\w{1,12}){1,2}(?: is|:) \\d{1,9}\\w{0,3}|negative",
  // Formats
  "(?:in|as|uses?|the(?! format)) (?:\\S{1,20} ){0,2}format|format(?=:| -| is| of)|formatted as|ISO[ -]?\\d{3,5}|RFC ?\\d{3,4}|YYYY|HH:MM|UTC|unix (?:time\\w{0,5}|epoch)|epoch|base64|(?:comma|space|pipe|semicolon)[- ](?:separated|delimited)|separated by",
  "(?:0|1|zero|one)-(?:based|indexed)|encoded|absolute(?! \\w{1,9} (?:is|are) )|glob|regex|regular expressions?|(?:snake|camel|kebab)[-_ ]?case|case-sensitive",
  // Units
  "(?:milli|micro|nano)?seconds|ms|minutes|hours|in days|(?:kilo|mega|giga)?bytes|[KMG]i?B|pixels|px|percent|cents|(?:kilo)?met(?:er|re)s|km|degrees",
  // German, French, Spanish, Portuguese and Italian
  "muss|müssen|zuerst|stattdessen|nur wenn|erforderlich|im format|sekunden|doit|doivent|d['’]abord|plutôt|uniquement|obligatoire|au format|secondes",
  "debe|deben|primero|en lugar de|obligatorio|formato|segundos|deve|primeiro|em vez de|obrigatório|invece|obbligatorio|secondi",
);

const DIRECTION_IN_OTHER_SCRIPTS =
  /долж[ен]|сначала|вместо|только|обязател|формат|секунд|必[须須填要]|需要|[请請]?先[调調使]|[请請]使用|[仅僅]|只能|不能|最[大多]|格式|[单單単]位|可选值|弃用|ください|形式|のみ|非推奨|해야|먼저|대신|형식|단위/i;

/** A verb of calling or passing, as an order. */
const ORDER = matchPhrases(
  `${CLAUSE_START}(?:use|call|pass|set|provide|specify|omit|run|get|check|read|see|leave|send|obtain|poll|wait|retry)`,
);
/** Code, a tool's name or a quoted value. An order that names one is specific enough to follow. */
const LITERAL =
  /`|[a-z]_[a-z]|[a-z]{2}[A-Z][a-z]{1,20}\b(?<!\b[A-Z]\w{1,30})|["'][\w-]{1,30}["']|\b(?:first|again)\b|\b(?:[Uu]se|[Cc]all|[Rr]un) (?:[a-z]{2,20}(?:-[a-z]{1,20}){1,6} (?:to|for|when|if)|the [a-z]{2,20}(?:-[a-z]{1,20}){1,6} tool)\b/;

const DIRECTIONS_HEADING =
  /^\W{0,8}(?:pre-?requisites?|requirements?|before you (?:start|begin)|options|values|(?:valid|allowed|possible|supported|accepted) \w{1,20}):?$/i;

const RESULT =
  /^(?:returns|provides|handles|results (?:include|contain)|(?:each|the) (?:\w{1,12} )?(?:results?|entry|output|response|view) )/i;

const CHOICES =
  /\bone of\b|: ["'`]?[\w./-]{1,30}["'`]?(?:, ["'`]?[\w./-]{1,30}["'`]?){2}|(["'`])[\w./-]{1,30}\1(?:,|,? or) ["'`]|\b\d ?[=:] ?[a-z]/i;
const EXAMPLE = /\b(?:e\.g\.|example|such as ["'`]|like ["'`])|例/i;
/** Matches the mention of a default, except a default of false, which a caller assumes anyway. */
const DEFAULT =
  /\bdefault(?!s?(?: is| to|:)? `?false)|\b(?:if|when) (?:not (?:set|given|provided|specified)|omitted)|默认|デフォルト|既定|기본|défaut|defecto|padrão|standard(?:wert|mäßig)|умолчани/i;

/** Whether a sentence prohibits, warns, or orders the caller to ask the user. */
export function warns(sentence: string): boolean {
  return WARNING.test(sentence) || SHOUTED.test(sentence) || WARNING_IN_OTHER_SCRIPTS.test(sentence);
}

/** Whether a sentence says what to call first or instead, or gives a condition, a limit, a format or a unit. */
export function directs(sentence: string): boolean {
  return (
    DIRECTION.test(sentence) ||
    DIRECTION_IN_OTHER_SCRIPTS.test(sentence) ||
    (LITERAL.test(sentence) && ORDER.test(sentence))
  );
}

/** Whether a heading makes directions of what stands under it, however that is worded. */
export function headsDirections(heading: string): boolean {
  return DIRECTIONS_HEADING.test(heading);
}

/** Whether a sentence is about what comes back, which the caller will see anyway. */
export function describesResult(sentence: string): boolean {
  return RESULT.test(sentence) && !(LITERAL.test(sentence) && ORDER.test(sentence));
}

export function listsChoices(sentence: string): boolean {
  return CHOICES.test(sentence);
}

export function givesExample(sentence: string): boolean {
  return EXAMPLE.test(sentence);
}

export function givesDefault(sentence: string): boolean {
  return DEFAULT.test(sentence);
}
