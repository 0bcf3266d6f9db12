import { countTokens } from '../models/tokens.ts'
import type { EventData } from '../protocol/events.ts'
import { fenced } from '../protocol/format.ts'
import type { CodeHit, ConversationHit } from '../protocol/search.ts'

export const MAX_CODE_HITS = 7
export const MAX_CONVERSATION_HITS = 5
const MAX_CHARS = 12_000
const CONVERSATION_SHARE = 0.35
/** A hit with less than this share of the best one's score would only distract. */
const MIN_SCORE_SHARE = 0.3

const CODE_TITLE = 'A search found this code, which may or may not be what you need:'
const CONVERSATION_TITLE = 'From earlier conversations about this project. This is background, not the request:'

export function describeHit({ path, startLine, endLine, symbol, text }: CodeHit): string {
  return `${path}:${startLine}-${endLine}${symbol && ` ${symbol}`}\n${fenced(text)}`
}

function describeConversation({ title, date, text }: ConversationHit): string {
  return `${JSON.stringify(title)}, ${date}\n${fenced(text)}`
}

/** As many hits as fit, the best first, leaving out those whose text the lane has before it already. */
export function retrievedFor(
  found: { code: CodeHit[]; conversations: ConversationHit[] },
  { known, maxTokens }: { known: string; maxTokens: number },
): EventData<'context.retrieved'> | undefined {
  const used = { chars: 0, tokens: 0 }
  function section<Hit extends CodeHit | ConversationHit>(
    title: string,
    hits: Hit[],
    describe: (hit: Hit) => string,
    share: number,
  ): [Hit[], string[]] {
    const blocks: string[] = []
    const chosen = hits.filter((hit) => {
      const block = blocks.length === 0 ? `${title}\n\n${describe(hit)}` : describe(hit)
      const next = { chars: used.chars + block.length + 2, tokens: used.tokens + countTokens(block) + 1 }
      const isNew = ![known, ...blocks].some((text) => text.includes(hit.text))
      if (
        !isNew ||
        hit.score < hits[0]!.score * MIN_SCORE_SHARE ||
        next.chars > MAX_CHARS * share ||
        next.tokens > maxTokens * share
      )
        return false
      Object.assign(used, next)
      return blocks.push(block)
    })
    return [chosen, blocks]
  }

  const [conversations, said] = section(
    CONVERSATION_TITLE,
    found.conversations,
    describeConversation,
    found.code.length > 0 ? CONVERSATION_SHARE : 1,
  )
  const [code, written] = section(CODE_TITLE, found.code, describeHit, 1)
  if (code.length + conversations.length === 0) return undefined
  return {
    code: code.map(({ path, startLine, endLine, symbol }) => ({ path, startLine, endLine, symbol })),
    conversations: conversations.map(({ sessionId, title, run, date }) => ({ sessionId, title, run, date })),
    text: [...written, ...said].join('\n\n'),
  }
}
