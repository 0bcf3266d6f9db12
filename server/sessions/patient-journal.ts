import { isDeepStrictEqual } from 'node:util'
import type { Redactor } from '../config/secrets.ts'
import { patiently } from '../db/trouble.ts'
import type { Draft } from '../protocol/events.ts'
import type { Journal } from './journal.ts'
import type { Transaction } from './log.ts'

interface Attempt<T> {
  after: number
  drafts: Draft[]
  result: T
}

/** A journal whose appends wait out a database that is away or full, and are made once even if a commit's answer is lost. */
export function patientJournal(journal: Journal, redactor: Redactor, signal: AbortSignal): Journal {
  function isLogged({ after, drafts }: Attempt<unknown>): boolean {
    const masker = redactor.within(journal.state.projectId)
    const asStored = (data: unknown): unknown => JSON.parse(JSON.stringify(masker.value(data)))
    return drafts.every(({ type, lane = null, data }, index) => {
      const event = journal.events[after + index]
      return event?.type === type && event.lane === lane && isDeepStrictEqual(asStored(event.data), asStored(data))
    })
  }

  function transact<T>(work: (tx: Transaction) => T): Promise<T> {
    let last: Attempt<T> | undefined
    return patiently(signal, async () => {
      if (last) {
        // The session's lock comes only once the last attempt has committed or failed for good.
        await journal.transact(() => {})
        if (isLogged(last)) return last.result
      }
      return journal.transact((tx) => {
        const [after, drafts] = [tx.state.lastSeq, [] as Draft[]]
        const append = (...more: Draft[]): void => (drafts.push(...more), tx.append(...more))
        const result = work(Object.create(tx, { append: { value: append } }) as Transaction)
        last = drafts.length > 0 ? { after, drafts, result } : undefined
        return result
      })
    })
  }

  const append: Journal['append'] = (...drafts) => transact((tx) => tx.append(...drafts))
  return Object.create(journal, { transact: { value: transact }, append: { value: append } }) as Journal
}
