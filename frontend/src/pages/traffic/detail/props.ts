import type { MessageDetail } from "../../../api/types";
import type { Selection, TrafficView } from "../view";

export interface DetailProps {
  view: TrafficView & Selection;
  message: MessageDetail;
}
