import type { Files } from './files.ts'

/** Knows how a folder has changed since its last snapshot, as long as only `files.write` has changed it. */
export interface Written {
  files: Files
  /** Anything may have changed. */
  loseTrack(): void
  /** The paths written since the last call, or nothing if there may be other changes. */
  take(): string[] | undefined
}

export function trackWrites(files: Files): Written {
  let paths: Set<string> | undefined = new Set()
  const loseTrack = (): void => void (paths = undefined)
  const untracked =
    <Args extends unknown[]>(change: (...args: Args) => Promise<void>) =>
    (...args: Args): Promise<void> => (loseTrack(), change(...args))
  const { resolve, stat, read, readLink, list } = files

  return {
    files: {
      resolve,
      stat,
      read,
      readLink,
      list,
      write: (path, bytes, mode) => (paths?.add(path), files.write(path, bytes, mode)),
      writeLink: untracked(files.writeLink),
      remove: untracked(files.remove),
      moveOut: untracked(files.moveOut),
      moveIn: untracked(files.moveIn),
    },
    loseTrack,
    take() {
      const taken = paths && [...paths]
      paths = new Set()
      return taken
    },
  }
}
