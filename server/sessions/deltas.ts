import type { Transient } from '../protocol/events.ts'

/** Ten frames a second still read as a stream, and each costs a write for every viewer. */
export const DELTA_MS = 100
/** However it is escaped, this much fits in a notification to other processes. */
const MAX_JOINED_CHARS = 1_000

type Delta = Extract<Transient, { type: 'model.delta' | 'tool.delta' }>

export interface Deltas {
  send(transient: Transient): void
  /** Sends what is held, which must not arrive after an event that follows it. */
  flush(): void
}

function isDelta(transient: Transient | undefined): transient is Delta {
  return transient?.type === 'model.delta' || transient?.type === 'tool.delta'
}

function streamOf(delta: Delta): string {
  return delta.type === 'model.delta' ? delta.data.channel : delta.data.callId
}

/** Passes on a session's first delta at once, and joins those that follow close behind it. */
export function joinDeltas(publish: (transient: Transient) => void): Deltas {
  const held: Delta[] = []
  let timer: NodeJS.Timeout | undefined

  function flush(): void {
    for (const delta of held.splice(0)) publish(delta)
  }

  function tick(): void {
    timer = held.length > 0 ? setTimeout(tick, DELTA_MS).unref() : undefined
    flush()
  }

  return {
    flush,
    send(transient) {
      if (!isDelta(transient)) {
        flush()
        return publish(transient)
      }
      const last = held.findLast(({ lane }) => lane === transient.lane)
      const fits = last && last.data.text.length + transient.data.text.length <= MAX_JOINED_CHARS
      if (fits && streamOf(last) === streamOf(transient)) last.data.text += transient.data.text
      else held.push({ ...transient, data: { ...transient.data } } as Delta)
      if (!timer) tick()
    },
  }
}
