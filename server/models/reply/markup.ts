/** The spellings of call markup, as pattern sources shared by the scanner and the stream filter. */

const anyOf = (...patterns: RegExp[]): string => `(?:${patterns.map((pattern) => pattern.source).join('|')})`

/** A tag's optional namespace: `minimax:`, or DeepSeek's `｜DSML｜`. */
export const NAMESPACE = /(?:\w{1,16}:|｜DSML｜)?/.source
const WRAPPER = `${NAMESPACE}(?:tool[_-]?calls?|function[_-]?calls?|tool_use|tool_code|tools)`
export const NAME = /[A-Za-z_][\w.:/-]{0,127}/.source

/** Says that a call follows. */
export const MARKER = anyOf(
  new RegExp(`<${WRAPPER}>`),
  /<\|(?:tool_calls?(?:_section)?(?:_begin|_start)?|python_tag|python_start|action_start|plugin|START_ACTION)\|?>/,
  /<[｜|]tool[▁_ ]calls?[▁_ ]begin[｜|]>|<start_function_call>|\[TOOL_(?:CALLS|REQUEST)\]|\bfunctools(?=\[)/,
)

/** Opens a call and names its tool. */
export const FUNCTION_TAG = `<${NAMESPACE}(?:function|invoke|tool|tool_call)(?:=| name=)`

/** gpt-oss's header, also when the server has stripped its special tokens. */
export const HARMONY_HEADER = anyOf(
  /(?:<\|start\|>assistant ?)?(?:<\|channel\|>(?:commentary|analysis) ?)to=|<\|start\|>assistant to=/,
  /(?:assistant)?(?:commentary|analysis) to=(?=\w{1,32}\.\w)|(?:assistant )?to=(?=functions\.)/,
)

export const REACT_ACTION = /(?:^|(?<=>))\*{0,2}Action\*{0,2}:/.source

/** Ends a call. Dropped wherever it stands, since models also write it without its opening. */
export const CLOSER = anyOf(
  new RegExp(`</${WRAPPER}>`),
  /<\|(?:tool_calls?(?:_section)?_end|\/tool_call|python_end|action_end|END_ACTION|call|eom_id)\|>|<tool_call\|>/,
  /<[｜|]tool[▁_ ]calls?[▁_ ]end[｜|]>|<end_function_call>|\[END_TOOL_REQUEST\]/,
)

/** Template tokens that mean nothing to people. */
export const TEMPLATE_TOKEN = anyOf(
  /(?:<\|start\|>assistant)?<\|channel\|>(?:final|commentary)<\|message\|>/,
  /<\|(?:end|return|eot_id|eot|im_end|endoftext)\|>|<end_of_turn>|<turn\|>|<｜end▁of▁sentence｜>/,
)

/** A result that the model wrote for itself. */
export const RESULT_TAG = anyOf(
  /<(?:tool_response|tool_result|tool_output|function_results?)>|\[TOOL_RESULTS\]|<\|start\|>functions\./,
  /<\|(?:tool_response|observation)\|?>|<｜tool▁outputs?▁begin｜>/,
)
export const RESULT_LABEL =
  /^(?:\*{0,2}(?:Observation|(?:Tool )?(?:[Rr]esult|[Oo]utput|[Rr]esponse))\*{0,2}:|<(?:observation|result|output)>|```tool_outputs?)/
    .source

/** Each opening of a model's thinking, with its closing. */
export const THINK_TAGS = new Map([
  ['<think>', '</think>'],
  ['<thinking>', '</thinking>'],
  ['<thought>', '</thought>'],
  ['<reasoning>', '</reasoning>'],
  ['<seed:think>', '</seed:think>'],
  ['[THINK]', '[/THINK]'],
  ['◁think▷', '◁/think▷'],
  ['<|channel>thought', '<channel|>'],
  ['<|channel|>analysis<|message|>', '<|end|>'],
])

const literally = (texts: string[]): string => `(?:${texts.map((text) => text.replace(/[|[\]]/g, '\\$&')).join('|')})`

export const THINK_OPEN = literally([...THINK_TAGS.keys()])
export const THINK_CLOSE = literally([...THINK_TAGS.values()].filter((tag) => tag !== '<|end|>'))

/** Could start a call without any marker: JSON, a Python call, or a tag named after a tool. */
const UNMARKED = anyOf(
  /(?:\[\s{0,16})?\{\s{0,32}(?:["']|\w{1,32} ?:)/,
  /\[\s{0,16}[A-Za-z_][\w.]{0,63}\(/,
  /(?:^|(?<=think>))[A-Za-z_][\w.]{0,63}(?:\(|(?:\[ARGS\]| ?)\{["'])/,
  /<[a-z]{1,32}_\w{1,32}[\s/>]/,
)

export const CALL_START = `(?:${MARKER}|${FUNCTION_TAG}|${HARMONY_HEADER}|${REACT_ACTION}|${UNMARKED})`
