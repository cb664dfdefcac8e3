import type { components } from "./schema";

type Schemas = components["schemas"];

export type BusList = Schemas["BusList"];
export type BusStatus = Schemas["BusStatus"];
export type Comparison = Schemas["Comparison"];
export type Completion = Schemas["Completion"];
export type CompletionList = Schemas["CompletionList"];
export type ComponentStatus = Schemas["ComponentStatus"];
export type Counterpart = Schemas["Counterpart"];
export type FeedFrame = Schemas["FeedFrame"];
export type FeedParams = Schemas["FeedParams"];
export type FieldNode = Schemas["FieldNode"];
export type MarkRow = Schemas["MarkRow"];
export type Me = Schemas["Me"];
export type MessageDetail = Schemas["MessageDetail"];
export type MessageList = Schemas["MessageList"];
export type MessageRow = Schemas["MessageRow"];
export type Problem = Schemas["Problem"];
export type Status = Schemas["Status"];
export type SubjectSummary = Schemas["SubjectSummary"];
export type TreeFrame = Schemas["TreeFrame"];
export type TreeMore = Schemas["TreeMore"];
export type TreeParams = Schemas["TreeParams"];
export type TreeRow = Schemas["TreeRow"];
export type WorkerStatus = Schemas["WorkerStatus"];

/** What each topic of the socket takes and sends. */
export interface Topics {
  status: { params: Record<string, never>; frame: Status };
  buses: { params: Record<string, never>; frame: BusList };
  subjects: { params: TreeParams; frame: TreeFrame };
  messages: { params: FeedParams; frame: FeedFrame };
}
